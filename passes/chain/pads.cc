#include <algorithm>
#include <cmath>

#include "ir/ops/readers.h"
#include "passes/chain/rules.h"

namespace onnxvet::passes::chain {
namespace {

constexpr int64_t kPadsAsInput = 11;

bool pads_alike(const ir::Padding& first, const ir::Padding& second) {
  if (first.mode != second.mode) return false;
  return first.mode != "constant" ||
         (first.value && first.value == second.value && std::signbit(*first.value) == std::signbit(*second.value));
}

// Pad(Pad(x, p), q)  ->  Pad(x, p + q)
Rewrite merge_pads(const Match& match) {
  const Node& inner = match.node("inner");
  const auto first = ir::read_pad(inner);
  const auto second = ir::read_pad(match.root());
  if (!first || !second || first->before.size() != second->before.size()) return decline("the pads are not constant");
  if (!pads_alike(*first, *second)) return decline("they fill with different values");
  const size_t rank = first->before.size();
  ir::Ints pads(2 * rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    const ir::Ints sides{first->before[axis], first->after[axis], second->before[axis], second->after[axis]};
    const bool both_pad = (sides[0] != 0 || sides[1] != 0) && (sides[2] != 0 || sides[3] != 0);
    if (std::ranges::max(sides) > INT32_MAX || (both_pad && std::ranges::min(sides) < 0))
      return decline("one of them cuts an axis that the other changes too");
    if (both_pad && first->mode != "constant" && first->mode != "edge")
      return decline("the second would repeat what the first has added");
    pads[axis] = sides[0] + sides[2];
    pads[rank + axis] = sides[1] + sides[3];
  }
  Patch patch = match.patch();
  const Value* x = match.value("x");
  const Node& merged = match.opset() < kPadsAsInput ? patch.add_like(inner, {x}, {{"pads", pads}})
                                                    : patch.add_like(inner, {x, patch.ints(pads), inner.input(2)});
  return patch.replace(match.root(), merged);
}

}  // namespace

void add_pad_rules(Rules& rules) {
  rules.push_back({.name = "chain/pads",
                   .summary = "Merges two Pads that fill alike",
                   .patterns = {"Pad(inner:Pad(x, ...), ...)"},
                   .rewrite = merge_pads});
}

}  // namespace onnxvet::passes::chain
