// A reduction and what follows it.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/chain/rules.h"
#include "passes/common/builders.h"
#include "passes/common/guards.h"

namespace onnxvet::passes::chain {
namespace {

std::optional<ir::Reduction> read_any_reduction(const Node& node) {
  if (!ir::has_trait(node, ir::Trait::FindsExtreme)) return ir::read_reduce(node);
  const auto axis = ir::read_axis(node, 0);
  return axis ? std::optional(ir::Reduction{{*axis}, node.int_or("keepdims", 1) != 0}) : std::nullopt;
}

// Unsqueeze(ReduceSum(x, axes, keepdims=0), axes)  ->  ReduceSum(x, axes, keepdims=1), and the reverse with Squeeze
Rewrite flip_keepdims(const Match& match) {
  const Node& view = match.root();
  const Node& node = match.node("reduced");
  const auto reduction = read_any_reduction(node);
  const ir::Shape* shape = match.value("x")->shape();
  if (!reduction || reduction->axes.empty()) return decline("the axes are not known");
  bool fits = view.is(reduction->keepdims ? "Squeeze" : "Unsqueeze") && ir::read_unit_axes(view) == reduction->axes;
  if (!fits && shape && view.output()->shape()) {
    ir::Shape flipped;
    for (int64_t axis = 0; axis < std::ssize(*shape); ++axis) {
      const bool is_kept = !ir::contains(reduction->axes, axis);
      if (is_kept || !reduction->keepdims) flipped.push_back(is_kept ? (*shape)[axis] : 1);
    }
    fits = flipped == *view.output()->shape();
  }
  if (!fits) return decline("it changes other axes than the reduced ones");
  Patch patch = match.patch();
  const ir::Attributes keepdims = {{"keepdims", int64_t{reduction->keepdims ? 0 : 1}}};
  return patch.replace(view, patch.add_like(node, inputs_with(node, 0, node.input(0)), keepdims));
}

// ReduceSum(ReduceSum(x, [1]), [2])  ->  ReduceSum(x, [1, 2])
// Where the first drops its axes, those of the second are counted anew in the rank of `x`.
Rewrite merge_reductions(const Match& match) {
  const Node& outer = match.root();
  const Node& inner = match.node("inner");
  const Value* x = match.value("x");
  if (inner.op != outer.op) return decline("the reductions differ");
  if (outer.is("ReduceMean") && !ir::is_float(x->dtype())) return decline("the mean of integers truncates");
  const auto first = ir::read_reduce(inner);
  const auto second = ir::read_reduce(outer);
  if (!first || !second || first->axes.empty() || second->axes.empty()) return decline("the axes are not known");
  const bool drops_kept_axes = first->keepdims && std::ranges::includes(second->axes, first->axes);
  if (first->keepdims != second->keepdims && !drops_kept_axes) return decline("only one of them keeps its axes");
  ir::Ints axes = first->axes;
  for (int64_t axis : second->axes) {
    for (const int64_t gone : first->axes) axis += !first->keepdims && gone <= axis && axis < INT64_MAX ? 1 : 0;
    if (!ir::contains(axes, axis)) axes.push_back(axis);
  }
  std::sort(axes.begin(), axes.end());
  Patch patch = match.patch();
  return patch.replace(outer.output(),
                       patch.add_with_axes(outer.op, x, axes, {{"keepdims", int64_t{second->keepdims ? 1 : 0}}}));
}

}  // namespace

void add_reduce_rules(Rules& rules) {
  rules.push_back(
      {.name = "chain/keepdims",
       .summary = "Lets a reduction keep or drop its axes in place of an Unsqueeze or a Squeeze",
       .patterns = {text("{}(reduced:{}|{}(x, ...), ...)", ir::operators_with(ir::Trait::View),
                         ir::operators_with(ir::Trait::Reduction), ir::operators_with(ir::Trait::FindsExtreme))},
       .rewrite = flip_keepdims});
  rules.push_back(
      {.name = "chain/reductions",
       .summary = "Merges two reductions of one kind",
       .patterns = {text("{0}(inner:{0}(x, ...), ...)", "ReduceSum|ReduceMean|ReduceProd|ReduceMin|ReduceMax")},
       .rewrite =
           [means = unless_rounded(merge_reductions)](const Match& match) {
             // The mean of means divides twice, and the merged one once.
             return match.root().is("ReduceMean") ? means(match) : merge_reductions(match);
           },
       .computes = true});
}

}  // namespace onnxvet::passes::chain
