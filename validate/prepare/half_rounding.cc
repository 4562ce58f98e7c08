#include "validate/prepare/half_rounding.h"

#include <algorithm>

#include "ir/ops/traits.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

// Function bodies have no facts. Rounding what is not half does no harm, if it is a tensor.
bool may_be_half(const ir::Value& value) {
  if (value.facts.kind != ir::Kind::Unknown && value.facts.kind != ir::Kind::Tensor) return false;
  if (value.dtype() != ir::DType::Undefined) return value.dtype() == ir::DType::Float16;
  const ir::Node& node = *value.producer();
  return node.subgraphs().empty() && !ir::is_any(node,
                                                 "Identity|Optional|OptionalGetElement|SequenceConstruct|SequenceEmpty|"
                                                 "SequenceErase|SequenceInsert|SplitToSequence|ai.onnx.ml.ZipMap");
}

}  // namespace

bool computes_in_float16(const ir::Model& model) {
  const auto is_half = [](const ir::Value* value) {
    if (value && value->initializer()) return value->initializer()->dtype() == ir::DType::Float16;
    return value && value->declared && value->declared->dtype == ir::DType::Float16;
  };
  return std::ranges::any_of(all_nodes(model), [&](const ir::Node* node) {
    const auto* constant = node->attribute<ir::Tensor>("value");
    return std::ranges::any_of(node->inputs(), is_half) || (constant && constant->dtype() == ir::DType::Float16) ||
           (node->is("Cast") && node->int_or("to", 0) == static_cast<int64_t>(ir::DType::Float16));
  });
}

void round_every_half(ir::Model& model) {
  for (const ir::Node* node : all_nodes(model)) {
    for (ir::Value* value : node->outputs()) {
      if (!value || node->is("Constant") || value->uses().empty() || !may_be_half(*value)) continue;
      // Identity has a float16 kernel. It takes two, since the provider widens a lone one like its neighbours.
      interpose(*value, [&](Inserter& in) { return in.add("Identity", {in.add("Identity", {value})}); });
    }
  }
}

}  // namespace onnxvet::validate
