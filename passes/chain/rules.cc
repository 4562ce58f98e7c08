#include "passes/chain/rules.h"

#include "passes/common/guards.h"

namespace onnxvet::passes {

void add_chain_rules(Rules& rules) {
  const size_t first = rules.size();
  chain::add_view_rules(rules);
  chain::add_transpose_rules(rules);
  chain::add_slice_rules(rules);
  chain::add_concat_rules(rules);
  chain::add_elementwise_rules(rules);
  chain::add_expansion_rules(rules);
  chain::add_arithmetic_rules(rules);
  chain::add_reduce_rules(rules);
  chain::add_region_rules(rules);
  chain::add_split_rules(rules);
  chain::add_pad_rules(rules);
  chain::add_scatter_rules(rules);
  for (size_t i = first; i < rules.size(); ++i) rules[i].rewrite = unless_quantized(rules[i].rewrite);
}

}  // namespace onnxvet::passes
