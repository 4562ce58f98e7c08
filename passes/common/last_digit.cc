#include "passes/common/last_digit.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "ir/ops/traits.h"
#include "passes/common/weights.h"

namespace onnxvet::passes {
namespace {

using ir::Trait;

// Both searches give the cautious answer after this many values, which keeps a long chain's cost linear.
constexpr size_t kMostValuesAhead = 256;
constexpr int kMostValuesBehind = 32;

// A filter that was written by hand, such as a mean or a change of colour space, has few numbers, or whole ones.
bool looks_trained(const Value* weight) {
  constexpr int64_t kSamples = 256;
  constexpr size_t kFewestFractions = 16;
  const ir::Tensor* tensor = !weight ? nullptr : weight->constant() ? weight->constant() : weight->initializer();
  if (!tensor || !ir::is_float(tensor->dtype())) return false;
  const int64_t step = tensor->count() < 2 * kSamples ? 1 : (tensor->count() / kSamples) | 1;
  std::set<double> fractions;
  for (int64_t i = 0; i < tensor->count() && fractions.size() < kFewestFractions; i += step) {
    if (const double number = tensor->at(i); std::isfinite(number) && number != std::floor(number))
      fractions.insert(number);
  }
  return fractions.size() == kFewestFractions;
}

bool is_product(const Node& node) {
  return ir::has_trait(node, Trait::Convolution) ||
         ir::is_any(node,
                    "Einsum|Gemm|MatMul|com.microsoft.FusedConv|com.microsoft.FusedGemm|com.microsoft.FusedMatMul");
}

bool blurs(const Node& node) {
  if (is_product(node)) return reads_dequantized(node) || looks_trained(node.input(1)) || looks_trained(node.input(0));
  return ir::has_trait(node, Trait::Recurrent) ||
         ir::is_any(node,
                    "Attention|GroupNormalization|InstanceNormalization|LayerNormalization|LogSoftmax|RMSNormalization|"
                    "Softmax|com.microsoft.SkipLayerNormalization");
}

// Whether the node's result jumps with the last digit of this float input.
bool rounds(const Node& node, size_t input) {
  if (ir::is_any(node, "Cast|CastLike")) {
    const ir::DType to = node.output() ? node.output()->dtype() : ir::DType::Undefined;
    return input == 0 && (!ir::is_float(to) || ir::bits_of(to) < 16);
  }
  if (ir::is_any(node, "Resize|Upsample")) return input > 0;  // its scales give the output's size
  return ir::has_trait(node, Trait::Comparison) || ir::has_trait(node, Trait::FindsExtreme) ||
         ir::is_any(
             node,
             "Ceil|DynamicQuantizeLinear|Floor|Hardmax|Mod|NonZero|OneHot|QuantizeLinear|Range|Round|Shrink|Sign|"
             "ThresholdedRelu|TopK|Unique|ai.onnx.ml.Binarizer|ai.onnx.ml.TreeEnsemble|"
             "ai.onnx.ml.TreeEnsembleClassifier|ai.onnx.ml.TreeEnsembleRegressor|"
             "com.microsoft.DynamicQuantizeMatMul|com.microsoft.QuantizeLinear");
}

bool is_float_or_unknown(const Value* value) {
  return value && !ir::is_integer(value->dtype()) && value->dtype() != ir::DType::Bool;
}

// The body of a function that is not inlined is not searched.
bool may_round(const ir::Model& model, const Node& node, size_t input) {
  return is_float_or_unknown(node.input(input)) && (rounds(node, input) || model.function_called_by(node));
}

// Most models round nothing, and need no search. Rules bring in no rounding of a value that had none.
bool model_rounds(Context& context) {
  struct Answer {
    std::optional<bool> rounds;
  };
  std::optional<bool>& answer = context.state<Answer>().rounds;
  if (answer) return *answer;
  bool found = false;
  ir::for_each_node(*context.model().graph, [&](const Node& node) {
    for (size_t i = 0; i < node.inputs().size() && !found; ++i) found = may_round(context.model(), node, i);
  });
  return answer.emplace(found);
}

// One blurred operand is enough for arithmetic. A clamp or a choice brings exact numbers back in.
bool is_blurred(const Value* value, int& budget) {
  const Node* node = value ? value->producer() : nullptr;
  if (!node || --budget < 0) return false;
  if (blurs(*node) || ir::is_any(*node, "ConvInteger|MatMulInteger")) return true;
  if (is_float_or_unknown(node->input(0)) && rounds(*node, 0)) return false;
  const auto blurred = [&](const Value* input) { return is_blurred(input, budget); };
  if (ir::is_any(*node, "Clip|HardSigmoid|Max|Min|Pad|Where")) return false;
  if (node->is("Concat")) return std::ranges::all_of(node->inputs(), blurred);
  if (is_product(*node) || ir::is_elementwise(*node)) return std::ranges::any_of(node->inputs(), blurred);
  const bool keeps_noise = ir::has_trait(*node, Trait::MovesData) || ir::has_trait(*node, Trait::Reduction) ||
                           ir::has_trait(*node, Trait::Pool) || node->is("BatchNormalization");
  return keeps_noise && blurred(node->input(0));
}

// The values that a node's inputs, or its subgraphs' results, may go into.
std::vector<const Value*> results_of(const Node& node) {
  std::vector<const Value*> results(node.outputs().begin(), node.outputs().end());
  for (const ir::Subgraph& body : node.subgraphs())
    results.insert(results.end(), body.graph->inputs().begin(), body.graph->inputs().end());
  return results;
}

}  // namespace

bool is_blurred(const Value& value) {
  int budget = kMostValuesBehind;
  return is_blurred(&value, budget);
}

bool reaches_rounding(const Value& value, Context& context) {
  if (!is_float_or_unknown(&value) || !model_rounds(context)) return false;
  std::unordered_set<const Value*> seen{&value};
  std::vector<const Value*> pending{&value};
  const auto pass_through = [&](const Node& node) {
    for (const Value* result : results_of(node)) {
      if (is_float_or_unknown(result) && seen.insert(result).second) pending.push_back(result);
    }
  };
  while (!pending.empty() && seen.size() <= kMostValuesAhead) {
    const Value& current = *pending.back();
    pending.pop_back();
    for (const ir::Use& use : current.uses()) {
      if (may_round(context.model(), *use.node, use.index)) return true;
      if (!blurs(*use.node)) pass_through(*use.node);
    }
    if (current.is_output() && current.graph().parent()) pass_through(*current.graph().parent());
  }
  return !pending.empty();
}

}  // namespace onnxvet::passes
