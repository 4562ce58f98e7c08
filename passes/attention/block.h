#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/attention/operand.h"
#include "passes/common/checked.h"

// What an attention means, however the exporter spelled it.
namespace onnxvet::passes::attention {

// One thing that is done to the scores between their product and the Softmax.
struct Term {
  const Value* value;  // it is added; or with `fill`, it is the condition of a Where
  ir::Shape frame;     // the shape of the scores at that point, which ends in [queries, keys]
  double factor = 1;   // of a scale that comes later
  // What takes the place of the score where the condition equals `fills_where`.
  std::optional<double> fill = {};
  bool fills_where = true;
};

// Softmax(scale * query @ key' + terms) @ value
struct Block {
  Operand query;
  Operand key;
  Operand value;
  double scale = 1;
  std::vector<Term> terms = {};      // the last to be applied comes first
  std::optional<double> floor = {};  // the scores are raised to this, after all terms
  bool is_causal = false;            // by the attribute of an Attention
  bool zeroes_nan = false;           // a query whose scores are all minus infinity gives zeros
  // Widening an operand would be costly or in vain, so the names of axes may tell that none broadcasts. The kernel
  // checks that, and fails where it is not so.
  bool trusts_names = false;
  const Value* result = nullptr;
  ir::Ints result_perm = {};  // as Operand::perm
};

// The roots of spelled-out attentions: the product with the values.
std::vector<std::string> spelled_out_patterns();
// Those, and the standard Attention.
std::vector<std::string> block_patterns();
Checked<Block> read_block(const Match& m);

// Brings [batch, heads, queries, size] to the layout of the block's result.
const Value* add_result(Patch& patch, const Block& block, const Value* by_head);

}  // namespace onnxvet::passes::attention
