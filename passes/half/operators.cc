#include "passes/half/operators.h"

#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/quantization.h"
#include "ir/ops/randomness.h"
#include "ir/ops/traits.h"
#include "ir/schema/schema.h"

namespace onnxvet::passes::half {
namespace {

constexpr int64_t kLargestMinorConstant = 64;
constexpr int64_t kOpsetWithAllHalfTypes = 22;
constexpr size_t kFirstCacheScale = 12;  // of GroupQueryAttention

// ONNX Runtime's own operators whose float operands have one type, but for those named below. Whether there is a
// kernel for that type is the target's to say.
bool is_ort_operator(const ir::Node& node) {
  return ir::is_any(
      node,
      "SimplifiedLayerNormalization|com.microsoft.Attention|com.microsoft.BiasAdd|com.microsoft.BiasGelu|"
      "com.microsoft.BiasSoftmax|com.microsoft.BiasSplitGelu|com.microsoft.EmbedLayerNormalization|"
      "com.microsoft.FastGelu|com.microsoft.FusedMatMul|com.microsoft.GatherBlockQuantized|com.microsoft.Gelu|"
      "com.microsoft.GroupNorm|com.microsoft.GroupQueryAttention|com.microsoft.MatMulBnb4|com.microsoft.MatMulNBits|"
      "com.microsoft.MultiHeadAttention|com.microsoft.NhwcConv|com.microsoft.QuickGelu|com.microsoft.RotaryEmbedding|"
      "com.microsoft.SkipGroupNorm|com.microsoft.SkipLayerNormalization|"
      "com.microsoft.SkipSimplifiedLayerNormalization|com.microsoft.SwiGLU");
}

bool is_float32_input_of_ort(const ir::Node& node, size_t index) {
  if (ir::is_any(node, "com.microsoft.GroupNorm|com.microsoft.SkipGroupNorm"))
    return index == 1 || index == 2;  // gain and bias
  return ir::is_any(node, "com.microsoft.GroupQueryAttention") &&
         (index == kFirstCacheScale || index == kFirstCacheScale + 1);
}

bool is_statistic_of_ort(const ir::Node& node, size_t index) {
  const bool normalizes = ir::is_any(node,
                                     "SimplifiedLayerNormalization|com.microsoft.SkipLayerNormalization|"
                                     "com.microsoft.SkipSimplifiedLayerNormalization");
  return normalizes && index != 0 && index != ir::SkipNormalization::Out::kSum;
}

// The schemas allow half.
bool counts_or_accumulates(const ir::Node& node) {
  if (ir::is_any(node, "ScatterElements|ScatterND")) return node.string_or("reduction", "none") != "none";
  return ir::is_any(node,
                    "AffineGrid|CumProd|CumSum|DFT|Det|GridSample|Loop|MaxRoiPool|Mod|OneHot|Range|RoiAlign|STFT|Scan");
}

bool has_fixed_type(const ir::Node& node) {
  // ONNX Runtime may run it as its function body, whose constants are float32.
  if (node.is("MeanVarianceNormalization")) return true;
  // Its CPU provider cannot add a half-precision mask while it keeps the scores.
  if (node.is("Attention")) return node.output(ir::Attention::Out::kScores) != nullptr;
  return ir::is_random(node) || ir::is_any(node, "BitCast|CastLike|EyeLike") ||
         node.find_attribute("output_datatype") || node.find_attribute("output_dtype");
}

// It unpacks weights for a layer that computes in floats.
bool only_unpacks_weights(const ir::Node& node) {
  return node.is("DequantizeLinear") && node.constant_input(0) && node.output() &&
         std::ranges::none_of(node.output()->uses(), [](const ir::Use& use) { return ir::is_quantized(*use.node); });
}

// The float32 in a sequence is seen by more nodes than this one.
bool has_only_tensors(const ir::Node& node) {
  const auto is_known_tensor = [](const ir::Value* value) {
    return !value || (value->facts.kind == ir::Kind::Tensor && value->dtype() != ir::DType::Undefined);
  };
  return std::ranges::all_of(node.inputs(), is_known_tensor) && std::ranges::all_of(node.outputs(), is_known_tensor);
}

bool takes(const ir::FormalParameter* formal, ir::DType type) {
  return formal && formal->takes(ir::Kind::Tensor, type);
}

bool any_operand_turns(const ir::Node& node, const Forms& forms) {
  if (!ir::find_schema(node.op, forms.opset)) return false;
  const bool goes_by_output = is_source(node) || node.is("If");
  for (size_t i = 0; i < (goes_by_output ? node.outputs() : node.inputs()).size(); ++i) {
    if (goes_by_output ? forms.output_turns(node, i) : forms.input_turns(node, i)) return true;
  }
  return false;
}

}  // namespace

std::optional<Reason> Forms::why_none(const ir::Node& node) const {
  if (node.is("DynamicQuantizeLinear") || (ir::is_quantized(node) && !only_unpacks_weights(node)))
    return Reason::Quantized;
  if (counts_or_accumulates(node)) return Reason::Counts;
  if (!has_only_tensors(node) || has_fixed_type(node)) return Reason::NoHalfForm;
  if (is_ort_operator(node)) return std::nullopt;
  if (!node.domain.empty() || (!node.subgraphs().empty() && !node.is("If"))) return Reason::NoHalfForm;
  if (any_operand_turns(node, *this)) return std::nullopt;
  const bool turns_later = opset < kOpsetWithAllHalfTypes && any_operand_turns(node, {kOpsetWithAllHalfTypes, type});
  return turns_later ? Reason::NewerOpset : Reason::NoHalfForm;
}

bool Forms::input_turns(const ir::Node& node, size_t index) const {
  if (!is_float32(node.input(index))) return false;
  if (is_ort_operator(node)) return !is_float32_input_of_ort(node, index);
  if (index > 0 && ir::is_any(node, "Dropout|Resize")) return false;  // a ratio; a region and scales
  if (index > 0 && node.is("Pow") && !takes(ir::find_schema(node.op, opset)->input(0), type)) return false;
  return takes(ir::find_schema(node.op, opset)->input(index), type);
}

bool Forms::output_turns(const ir::Node& node, size_t index) const {
  if (!is_float32(node.output(index))) return false;
  if (is_ort_operator(node)) return !is_statistic_of_ort(node, index);
  if (node.is("LayerNormalization") && index > 0) return false;  // `stash_type` gives the statistics theirs
  return takes(ir::find_schema(node.op, opset)->output(index), type);
}

bool works_in_float32(const ir::Node& node) {
  if (node.is("Constant")) return false;
  return std::ranges::any_of(node.outputs(), is_float32) ||
         (!reads_any_type(node) && std::ranges::any_of(node.inputs(), is_float32));
}

bool reads_any_type(const ir::Node& node) { return node.is("Cast") || ir::has_trait(node, ir::Trait::ReadsShape); }

bool is_source(const ir::Node& node) { return ir::is_any(node, "Cast|ConstantOfShape"); }

bool is_exact(const ir::Node& node) {
  const auto is_weight = [](const ir::Value* input) {
    return is_float32(input) && input->constant() && input->constant()->count() > kLargestMinorConstant;
  };
  return (ir::has_trait(node, ir::Trait::MovesData) || ir::has_trait(node, ir::Trait::RoundsNothing)) &&
         std::ranges::none_of(node.inputs(), is_weight);
}

std::vector<const ir::Value*> sources_of(const ir::Value& value) {
  const ir::Node* node = value.producer();
  if (!node) return {};
  std::vector<const ir::Value*> sources;
  std::ranges::copy_if(node->inputs(), std::back_inserter(sources), [](const ir::Value* input) { return input; });
  for (const ir::Subgraph& body : node->subgraphs()) {
    const std::vector<ir::Value*>& results = body.graph->outputs();
    if (node->is("If") && value.index() < results.size()) {
      sources.push_back(results[value.index()]);
    } else {
      sources.insert(sources.end(), results.begin(), results.end());
    }
  }
  return sources;
}

const std::string& keep_name(const ir::Node& node) {
  const auto first = std::ranges::find_if(node.outputs(), [](const ir::Value* output) { return output != nullptr; });
  return first == node.outputs().end() ? node.name : (*first)->name;
}

}  // namespace onnxvet::passes::half
