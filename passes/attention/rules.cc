#include "passes/attention/rules.h"

namespace onnxvet::passes {

Rule attention::ort_rule(std::string name, std::string summary, Phase phase, std::vector<std::string> patterns,
                         Rewrite (*rewrite)(const Match&)) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .phase = phase,
          .patterns = std::move(patterns),
          .rewrite = rewrite,
          .computes = true,
          .domain = ir::kMicrosoftDomain};
}

// The first form that fits a block takes it, so switching one off gives the block to the next.
void add_attention_rules(Rules& rules) {
  attention::add_shared_mask_rules(rules);
  attention::add_grouped_query_rules(rules);
  attention::add_unpadded_rules(rules);
  attention::add_multi_head_rules(rules);
  attention::add_projection_rules(rules);
}

}  // namespace onnxvet::passes
