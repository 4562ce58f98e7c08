// Constant operands that have no effect.
#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "passes/clean/rules.h"
#include "passes/common/broadcasting.h"
#include "passes/common/builders.h"
#include "passes/common/guards.h"

namespace onnxvet::passes::clean {
namespace {

// The number in every element of `value`. It looks through the operators that make and cut large constants.
std::optional<double> uniform_value(const Value& value) {
  constexpr int kMostSteps = 8;
  const Value* source = &value;
  for (int step = 0; source && step < kMostSteps; ++step) {
    if (const ir::Tensor* tensor = source->constant()) return tensor->uniform_value();
    const Node* node = source->producer();
    if (node && node->is("ConstantOfShape")) {
      const auto* element = node->attribute<ir::Tensor>("value");
      return element ? element->uniform_value() : 0.0;
    }
    if (!node || !ir::is_any(*node, "Expand|Tile|Slice|Split|Gather|Reshape|Squeeze|Unsqueeze")) break;
    source = node->input(0);
  }
  return std::nullopt;
}

// Adding 0 turns -0 into 0, which decides between the two infinities where the sum is a divisor.
bool sign_of_zero_matters(const Value& sum) {
  return ir::is_float(sum.dtype()) && std::any_of(sum.uses().begin(), sum.uses().end(), [](const ir::Use& use) {
           if (use.node->is("Pow"))
             return use.index == 0 && use.node->input(1) && uniform_value(*use.node->input(1)).value_or(-1) < 0;
           return use.node->is("Reciprocal") || (use.node->is("Div") && use.index == 1);
         });
}

Rewrite drop_neutral_operand(const Match& match) {
  const Node& node = match.root();
  const double neutral = ir::is_any(node, "Add|Sub|Or|Xor") ? 0 : 1;
  const Value* x = node.input(0);
  const Value* operand = node.input(1);
  if (!ir::is_any(node, "Sub|Div|Pow") && uniform_value(*operand) != neutral) std::swap(x, operand);
  if (uniform_value(*operand) != neutral) return decline("the operand is not neutral");
  if (!ir::is_elementwise(node) || !broadcasts_into(*operand, *x)) return decline("the operand broadcasts the other");
  if (neutral == 0 && sign_of_zero_matters(*node.output())) return decline("a reader tells 0 from -0");
  Rewrite rewrite = bypass_root(match, x);
  if (rewrite.patch() && node.is("Add") && ir::is_float(x->dtype()))
    rewrite.patch()->assume("The sign of a zero does not matter: x + 0 is x, although it turns -0 into 0");
  return rewrite;
}

Rewrite choose_side(const Match& match) {
  const bool sides_agree = match.value("yes") == match.value("no");
  const auto condition = sides_agree ? 1.0 : uniform_value(*match.value("condition"));
  if (!condition) return decline("the condition varies");
  const Value* chosen = match.value(*condition != 0 ? "yes" : "no");
  if (!same_shape(*chosen, *match.root().output())) return decline("the chosen side is broadcast");
  return bypass_root(match, chosen);
}

Rewrite drop_zero_bias(const Match& match) {
  const Node& node = match.root();
  if (uniform_value(*match.value("bias")) != 0.0) return decline("the bias is not zero");
  if (node.is("Gemm") && match.opset() < 11) return decline("Gemm needs a bias below opset 11");
  Patch patch = match.patch();
  return patch.replace(node, patch.add_like(node, {node.input(0), node.input(1)}));
}

Rewrite drop_zero_state(const Match& match) {
  const Node& node = match.root();
  Inputs inputs(node.inputs().begin(), node.inputs().end());
  bool dropped = false;
  for (const size_t place : {ir::Recurrent::kInitialHidden, ir::Recurrent::kInitialCell}) {
    if (!node.input(place) || uniform_value(*node.input(place)) != 0.0) continue;
    inputs[place] = nullptr;
    dropped = true;
  }
  if (!dropped) return decline("no initial state is zero");
  Patch patch = match.patch();
  return patch.replace(node, patch.add_like(node, inputs));
}

}  // namespace

void add_neutral_rules(Rules& rules) {
  rules.push_back({.name = "clean/neutral",
                   .summary = "Removes x + 0, x - 0, x * 1, x / 1, x to the power 1, and their logical kin",
                   .patterns = {"Add|Sub|Mul|Div|Pow|And|Or|Xor(_, _)"},
                   .rewrite = unless_quantized(drop_neutral_operand)});
  rules.push_back({.name = "clean/where",
                   .summary = "Removes a Where whose condition is the same everywhere, or whose sides are one value",
                   .patterns = {"Where(condition, yes, no)"},
                   .rewrite = unless_quantized(choose_side)});
  rules.push_back({.name = "clean/zero-bias",
                   .summary = "Drops the bias of a Conv, ConvTranspose or Gemm where it is zero",
                   .patterns = {"Conv|ConvTranspose|Gemm(_, _, #bias)"},
                   .rewrite = unless_quantized(drop_zero_bias)});
  rules.push_back({.name = "clean/zero-state",
                   .summary = "Drops the initial state of an LSTM, GRU or RNN where it is zero",
                   .patterns = {ir::operators_with(ir::Trait::Recurrent) + "(...)"},
                   .rewrite = drop_zero_state});
}

}  // namespace onnxvet::passes::clean
