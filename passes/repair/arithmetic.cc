#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

Rewrite reduce_then_squeeze(const Match& match) {
  const Node& node = match.root();
  const std::optional<ir::Reduction> reduction = ir::read_reduce(node);
  if (!reduction || reduction->axes.empty()) return decline_aloud("its axes are not known");
  Patch patch = match.patch();
  const Value* kept = patch.add_like(node, inputs_of(node), {{"keepdims", int64_t{1}}}).output();
  return patch.replace(node.output(), patch.add_with_axes("Squeeze", kept, reduction->axes));
}

// What a reduction does to a single element.
Rewrite reduce_elementwise(const Match& match) {
  const Node& node = match.root();
  const Value* x = node.input(0);
  Patch patch = match.patch();
  if (node.is("ReduceSumSquare")) return patch.replace(node.output(), patch.add("Mul", {x, x}));
  return patch.replace(node.output(), patch.add(node.is("ReduceLogSum") ? "Log" : "Abs", {x}));
}

Rewrite logarithm_of_sum(const Match& match) {
  const Node& node = match.root();
  const std::optional<ir::Reduction> reduction = ir::read_reduce(node);
  if (!reduction || reduction->axes.empty()) return decline_aloud("its axes are not known");
  if (node.is("ReduceLogSumExp") && !is_always_empty(node.input(0))) return decline_aloud("Exp alone could overflow");
  Patch patch = match.patch();
  const Value* sum =
      patch.add_with_axes("ReduceSum", node.input(0), reduction->axes, {{"keepdims", int64_t{reduction->keepdims}}});
  return patch.replace(node.output(), patch.add("Log", {sum}));
}

Rewrite softmax_in_float(const Match& match) {
  const Node& node = match.root();
  Patch patch = match.patch();
  const auto precision = static_cast<int64_t>(ir::DType::Float32);
  return patch.replace(node, patch.add_like(node, inputs_of(node), {{"softmax_precision", precision}}));
}

Rewrite expand_left_operand(const Match& match) {
  const Node& node = match.root();
  const Value* right = node.input(1);
  if (!right || right->rank().value_or(0) < 3 || match.opset() < 8) {
    return decline_aloud("the ranks are not known, or the opset has no Expand");
  }
  Patch patch = match.patch();
  const Value* batch = add_sizes(patch, right, 0, *right->rank() - 2);
  Inputs inputs = inputs_of(node);
  ir::Ints sizes = batch->constant() ? batch->constant()->ints() : ir::Ints();
  sizes.insert(sizes.end(), {1, 1});
  const Value* shape = patch.ints(sizes);
  if (!batch->constant()) shape = patch.add("Concat", {batch, shape}, {{"axis", int64_t{0}}});
  inputs[0] = patch.add("Expand", {inputs[0], shape});
  return patch.replace(node, patch.add_like(node, inputs));
}

Rewrite two_at_a_time(const Match& match) {
  const Node& node = match.root();
  if (node.inputs().size() < 3) return decline("it has no third operand");
  Patch patch = match.patch();
  const Value* result = node.input(0);
  for (const Value* operand : node.inputs().subspan(1)) result = patch.add(node.op, {result, operand});
  return patch.replace(node.output(), result);
}

}  // namespace

void add_arithmetic_repairs(Repairs& repairs) {
  repairs.push_back({"two-operands",
                     "Write a Max, Min or Sum of several broadcast operands as nodes of two",
                     "Max|Min|Sum",
                     {"variadic-broadcast"},
                     two_at_a_time});
  repairs.push_back({"reduce-keepdims",
                     "Reduce an empty axis with keepdims=1, then Squeeze it",
                     ir::operators_with(ir::Trait::Reduction),
                     {"reduce-empty-axis"},
                     reduce_then_squeeze});
  repairs.push_back({"reduce-elementwise",
                     "Write a reduction over no axes as Abs, Mul or Log",
                     "ReduceL1|ReduceL2|ReduceLogSum|ReduceSumSquare",
                     {"reduce-noop"},
                     reduce_elementwise,
                     true});
  repairs.push_back({"reduce-logarithm",
                     "Write a logarithmic reduction over an empty axis as ReduceSum and Log",
                     "ReduceLogSum|ReduceLogSumExp",
                     {"reduce-empty-logarithm"},
                     logarithm_of_sum,
                     true});
  repairs.push_back({"attention-precision",
                     "Have an Attention compute its Softmax in float instead of double",
                     "Attention",
                     {"attention-precision"},
                     softmax_in_float,
                     true});
  repairs.push_back({"matmul-broadcast",
                     "Expand one operand of a MatMul that broadcasts both",
                     "MatMul|com.microsoft.FusedMatMul",
                     {"matmul-cross-broadcast"},
                     expand_left_operand});
}

}  // namespace onnxvet::passes::repair
