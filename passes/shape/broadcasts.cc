// Operands that are blown up to a computed shape, or given leading axes, where their reader does without.
#include <algorithm>

#include "ir/ops/quantization.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "passes/common/builders.h"
#include "passes/shape/rules.h"

namespace onnxvet::passes::shape {
namespace {

using ir::Shape;

// The computed shape that an Expand or a ConstantOfShape gives its output.
const Value* computed_target(const Value& value) {
  const Node* node = value.producer();
  if (!node || !ir::is_any(*node, "Expand|ConstantOfShape")) return nullptr;
  const Value* target = node->input(node->is("Expand") ? 1 : 0);
  return target && node->input(0) && !target->constant() ? target : nullptr;
}

// What such a node repeats.
const Value* add_seed(Patch& patch, const Node& node) {
  if (node.is("Expand")) return node.input(0);
  const auto* value = node.attribute<ir::Tensor>("value");
  return patch.constant(value ? value->reshaped({}) : ir::Tensor::scalar(ir::DType::Float32, 0));
}

bool only_adds_leading_axes(const Value& value) {
  const Node* node = value.producer();
  if (!node || !ir::is_any(*node, "Unsqueeze|Reshape") || !node->input(0)) return false;
  const Shape* from = node->input(0)->shape();
  const Shape* to = value.shape();
  if (!from || !to || from->size() >= to->size()) return false;
  const auto kept = to->end() - std::ssize(*from);
  return std::equal(from->begin(), from->end(), kept) && ir::product({to->begin(), kept}) == 1;
}

// The shape of the node's output if one operand had `shape`.
std::optional<Shape> result_with(const Node& node, size_t replaced, Shape shape) {
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    if (index == replaced) continue;
    const Shape* other = node.input(index) ? node.input(index)->shape() : nullptr;
    if (!other) return std::nullopt;
    if (other->size() > shape.size()) shape.insert(shape.begin(), other->size() - shape.size(), 1);
    std::transform(other->rbegin(), other->rend(), shape.rbegin(), shape.rbegin(), ir::broadcast);
  }
  return shape;
}

bool keeps_result(const Node& node, size_t replaced, const Shape& shape) {
  const std::optional<Shape> result = result_with(node, replaced, shape);
  const Shape* now = node.input(replaced)->shape();
  return result && (result == node.output()->facts.shape || (now && result == result_with(node, replaced, *now)));
}

const char* why_not(const Match& match) {
  if (match.opset() < 8) return "the opset lacks broadcasting";
  return ir::is_wrapped_by_quantization(match.root()) ? "quantization is left whole" : nullptr;
}

// Expand(a, computed shape) + b  ->  a + b, where the result keeps its shape
Rewrite drop_broadcast(const Match& match) {
  const Node& node = match.root();
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    const Value* operand = node.input(index);
    if (!operand || (!computed_target(*operand) && !only_adds_leading_axes(*operand))) continue;
    const Node& producer = *operand->producer();
    const bool is_fill = producer.is("ConstantOfShape");
    const std::optional<Shape> plain = is_fill ? Shape{} : producer.input(0)->facts.shape;
    if (!plain || !keeps_result(node, index, *plain)) continue;
    if (const char* reason = why_not(match)) return decline(reason);
    Patch patch = match.patch();
    const Value* seed = is_fill ? add_seed(patch, producer) : producer.input(0);
    return patch.replace(node, patch.add_like(node, inputs_with(node, index, seed)));
  }
  return decline("the result needs each operand's shape");
}

// Expand(a, computed shape) + b  ->  Expand(a + b, computed shape)
// The operator then works on fewer elements, and the Expand may meet one that broadcasts anyway.
Rewrite delay_broadcast(const Match& match) {
  const Node& node = match.root();
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    const Value* operand = node.input(index);
    const Value* target = operand ? computed_target(*operand) : nullptr;
    if (!target || operand->uses().size() != 1 || operand->sole_user() != &node) continue;
    if (const char* reason = why_not(match)) return decline(reason);
    Patch patch = match.patch();
    const Node& small = patch.add_like(node, inputs_with(node, index, add_seed(patch, *operand->producer())));
    // ONNX Runtime expands fewer types than it computes with.
    const ir::DType dtype = small.output()->dtype();
    const bool is_expandable = ir::is_numeric(dtype) && dtype != ir::DType::BFloat16;
    if (!is_expandable) return decline("its type may not be expanded");
    return patch.replace(node.output(), patch.add("Expand", {small.output(), target}));
  }
  return decline("nothing to delay");
}

}  // namespace

void add_broadcast_rules(Rules& rules) {
  rules.push_back({.name = "shape/implicit-broadcast",
                   .summary = "Lets an operator broadcast an operand, in place of a computed shape or leading axes",
                   .patterns = {"Add|Sub|Mul|Div|Pow|Mod|Min|Max|Sum|And|Or|Xor|Where|Equal|Less|Greater|LessOrEqual|"
                                "GreaterOrEqual(...)"},
                   .rewrite = drop_broadcast});
  rules.push_back({.name = "shape/late-broadcast",
                   .summary = "Expands to a computed shape after an elementwise operator, not before it",
                   .patterns = {"Add|Sub|Mul|Div|Min|Max|And|Or|Xor|Where|Equal|Less|Greater|LessOrEqual|"
                                "GreaterOrEqual|Cast|Not|Neg(...)"},
                   .rewrite = delay_broadcast});
}

}  // namespace onnxvet::passes::shape
