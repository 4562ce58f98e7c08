#include "passes/half/operators.h"

#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/quantization.h"
#include "ir/ops/randomness.h"
#include "ir/ops/traits.h"
#include "ir/schema/schema.h"
#include "passes/half/plan.h"

namespace onnxvet::passes::half {
namespace {

// ONNX Runtime's FusedConv and FusedGemm are float32 only.
bool is_half_fusion(const ir::Node& node) {
  return ir::is_any(node,
                    "com.microsoft.BiasGelu|com.microsoft.FastGelu|com.microsoft.FusedMatMul|com.microsoft.Gelu|"
                    "com.microsoft.QuickGelu|com.microsoft.SkipLayerNormalization");
}

// Counts, coordinates and long sums need more than 11 bits, although the schemas allow half.
bool needs_float32(const ir::Node& node) {
  if (ir::is_any(node, "ScatterElements|ScatterND")) return node.string_or("reduction", "none") != "none";
  // ONNX Runtime may run it as its function body, whose constants are float32.
  if (node.is("MeanVarianceNormalization")) return true;
  // Its CPU provider cannot add a half-precision mask while it keeps the scores.
  if (node.is("Attention")) return node.output(ir::Attention::Out::kScores) != nullptr;
  return ir::is_any(node, "AffineGrid|CumProd|CumSum|DFT|Det|GridSample|MaxRoiPool|Mod|OneHot|Range|RoiAlign|STFT");
}

// The float32 in a sequence, or in the interface of a subgraph, is seen by more nodes than this one.
bool has_only_tensors(const ir::Node& node) {
  const auto is_known_tensor = [](const ir::Value* value) {
    return !value || (value->facts.kind == ir::Kind::Tensor && value->dtype() != ir::DType::Undefined);
  };
  return node.subgraphs().empty() && std::all_of(node.inputs().begin(), node.inputs().end(), is_known_tensor) &&
         std::all_of(node.outputs().begin(), node.outputs().end(), is_known_tensor);
}

bool takes_half(const ir::FormalParameter* formal) {
  return formal && formal->takes(ir::Kind::Tensor, ir::DType::Float16);
}

}  // namespace

bool has_half_form(const ir::Node& node, int64_t opset) {
  if (!has_only_tensors(node)) return false;
  if (is_half_fusion(node)) return is_float32(node.input(0));
  if (!node.domain.empty() || !ir::find_schema(node.op, opset)) return false;
  if (ir::is_random(node) || ir::is_quantized(node) || needs_float32(node)) return false;
  if (ir::is_any(node, "BitCast|CastLike|Constant|EyeLike") || node.find_attribute("output_datatype")) return false;
  if (is_source(node)) return output_turns_half(node, 0, opset);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (input_turns_half(node, i, opset)) return !reads_any_type(node);
  }
  return false;
}

bool input_turns_half(const ir::Node& node, size_t index, int64_t opset) {
  if (!is_float32(node.input(index))) return false;
  if (is_half_fusion(node)) return true;
  if (index > 0 && ir::is_any(node, "Dropout|Resize")) return false;  // a ratio; a region and scales
  return takes_half(ir::find_schema(node.op, opset)->input(index));
}

bool output_turns_half(const ir::Node& node, size_t index, int64_t opset) {
  if (!is_float32(node.output(index))) return false;
  if (is_half_fusion(node))
    return index == 0 || index == ir::SkipNormalization::Out::kSum;  // between them lie statistics
  return takes_half(ir::find_schema(node.op, opset)->output(index));
}

bool reads_any_type(const ir::Node& node) { return node.is("Cast") || ir::has_trait(node, ir::Trait::ReadsShape); }

bool is_source(const ir::Node& node) { return ir::is_any(node, "Cast|ConstantOfShape"); }

bool is_exact(const ir::Node& node) {
  return ir::has_trait(node, ir::Trait::MovesData) || ir::has_trait(node, ir::Trait::RoundsNothing);
}

}  // namespace onnxvet::passes::half
