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

bool is_bfloat16(const ir::Value* value) {
  return value && value->facts.kind == ir::Kind::Tensor && value->dtype() == ir::DType::BFloat16;
}

void compute_in_float32(ir::Node& node) {
  Inserter in_front(node.graph(), &node);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (!is_bfloat16(node.input(i))) continue;
    ir::Value* wide = in_front.cast(node.input(i), ir::DType::Float32);
    wide->facts = node.input(i)->facts;
    wide->facts.dtype = ir::DType::Float32;
    node.set_input(i, wide);
  }
  if (const auto* fill = node.attribute<ir::Tensor>("value"); fill && fill->dtype() == ir::DType::BFloat16)
    node.set_attribute("value", ir::Tensor::from_doubles(ir::DType::Float32, fill->dims(), fill->doubles()));
  for (ir::Value* value : node.outputs()) {
    if (!is_bfloat16(value)) continue;
    // The Identity keeps the provider from joining this Cast with the next node's.
    interpose(*value, [&](Inserter& in) { return in.add("Identity", {in.cast(value, ir::DType::BFloat16)}); });
    value->facts.dtype = ir::DType::Float32;
    value->declared.reset();
  }
}

}  // namespace

bool computes_in(const ir::Model& model, ir::DType type) {
  const auto has_type = [&](const ir::Value* value) {
    if (value && value->initializer()) return value->initializer()->dtype() == type;
    return value && value->declared && value->declared->dtype == type;
  };
  return std::ranges::any_of(all_nodes(model), [&](const ir::Node* node) {
    const auto* constant = node->attribute<ir::Tensor>("value");
    return std::ranges::any_of(node->inputs(), has_type) || (constant && constant->dtype() == type) ||
           (node->is("Cast") && node->int_or("to", 0) == static_cast<int64_t>(type));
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

void emulate_bfloat16(ir::Model& model) {
  for (ir::Node* node : all_nodes(model)) {
    if (node->subgraphs().empty() && !ir::is_any(*node, "Cast|Constant|Identity|Shape|Size")) compute_in_float32(*node);
  }
}

}  // namespace onnxvet::validate
