// Inference by ONNX's own schemas, for the operators that we have no function for.
#include <onnx/checker.h>
#include <onnx/defs/schema.h>

#include <charconv>

#include "ir/infer/elements.h"
#include "ir/infer/operators.h"

namespace onnxvet::ir {
namespace {

// False for a kind that is not passed on.
bool encode(const AttributeValue& value, onnx::AttributeProto& proto) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(*number);
  } else if (const auto* real = std::get_if<float>(&value)) {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(*real);
  } else if (const auto* word = std::get_if<std::string>(&value)) {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(*word);
  } else if (const auto* list = std::get_if<Ints>(&value)) {
    proto.set_type(onnx::AttributeProto::INTS);
    for (const int64_t item : *list) proto.add_ints(item);
  } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
    proto.set_type(onnx::AttributeProto::FLOATS);
    for (const float item : *reals) proto.add_floats(item);
  } else if (const auto* words = std::get_if<std::vector<std::string>>(&value)) {
    proto.set_type(onnx::AttributeProto::STRINGS);
    for (const std::string& item : *words) proto.add_strings(item);
  }
  return proto.has_type();
}

// A symbolic size is named by its position in `symbolic_`, so that it is known again in the outputs.
class SchemaContext : public onnx::InferenceContext {
 public:
  SchemaContext(const Site& site, const onnx::NodeProto& node)
      : node_(node), types_(site.input_count()), data_(site.input_count()), outputs_(site.output_count()) {
    for (size_t input = 0; input < site.input_count(); ++input) {
      if (site.has(input)) describe_input(site, input);
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    for (const onnx::AttributeProto& attribute : node_.attribute()) {
      if (attribute.name() == name) return &attribute;
    }
    return nullptr;
  }
  size_t getNumInputs() const override { return types_.size(); }
  const onnx::TypeProto* getInputType(size_t index) const override {
    return types_.at(index).has_tensor_type() ? &types_[index] : nullptr;
  }
  const onnx::TensorProto* getInputData(size_t index) const override {
    return data_.at(index).has_data_type() ? &data_[index] : nullptr;
  }
  size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t index) override { return &outputs_.at(index); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& /*name*/) override { throw Undecided(); }
  const onnx::SparseTensorProto* getInputSparseData(size_t /*index*/) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t /*index*/) const override { return nullptr; }

  void conclude(Site& site) const {
    for (size_t output = 0; output < outputs_.size(); ++output) {
      if (!outputs_[output].has_tensor_type()) continue;
      const onnx::TypeProto::Tensor& type = outputs_[output].tensor_type();
      site.set_type(static_cast<DType>(type.elem_type()), output);
      if (!type.has_shape()) continue;
      Shape shape;
      for (const auto& dim : type.shape().dim()) shape.push_back(decode(site, dim));
      site.set_shape(std::move(shape), output);
    }
  }

 private:
  void describe_input(const Site& site, size_t input) {
    const Facts& facts = site.facts(input);
    if (facts.kind != Kind::Tensor || facts.dtype == DType::Undefined) throw Undecided();
    onnx::TypeProto::Tensor& type = *types_[input].mutable_tensor_type();
    type.set_elem_type(static_cast<int32_t>(facts.dtype));
    if (!facts.shape) return;
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const Dim& size : *facts.shape) {
      if (size.is_number()) {
        shape.add_dim()->set_dim_value(*size.number());
      } else {
        shape.add_dim()->set_dim_param(std::to_string(symbolic_.size()));
        symbolic_.push_back(size);
      }
    }
    const Tensor* tensor = site.node().constant_input(input);
    if (!tensor || !is_numeric(tensor->dtype()) || tensor->count() > kMaxElements) return;
    data_[input].set_data_type(static_cast<int32_t>(tensor->dtype()));
    for (const int64_t dim : tensor->dims()) data_[input].add_dims(dim);
    data_[input].set_raw_data(std::string(tensor->bytes().view()));
  }

  Dim decode(const Site& site, const onnx::TensorShapeProto::Dimension& dim) const {
    if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
    size_t index = symbolic_.size();
    std::from_chars(dim.dim_param().data(), dim.dim_param().data() + dim.dim_param().size(), index);
    return index < symbolic_.size() ? symbolic_[index] : site.unknown_size();
  }

  const onnx::NodeProto& node_;
  std::vector<onnx::TypeProto> types_;
  std::vector<onnx::TensorProto> data_;
  std::vector<onnx::TypeProto> outputs_;
  Dims symbolic_;
};

}  // namespace

void infer_from_schema(Site& site) {
  const Node& node = site.node();
  if (!node.domain.empty() && !node.domain.starts_with("ai.onnx")) return;
  const int64_t opset = node.domain.empty() ? site.opset() : site.engine().model().opset(node.domain);
  const onnx::OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(node.op, static_cast<int>(std::min<int64_t>(opset, INT32_MAX)), node.domain);
  if (!schema || !schema->has_type_and_shape_inference_function()) return;

  onnx::NodeProto proto;
  proto.set_op_type(node.op);
  proto.set_domain(node.domain);
  for (const Value* input : node.inputs()) proto.add_input(input ? "input" : "");
  for (const Value* output : node.outputs()) proto.add_output(output ? "output" : "");
  for (const Attribute& attribute : node.attributes) {
    onnx::AttributeProto& encoded = *proto.add_attribute();
    encoded.set_name(attribute.name);
    if (!encode(attribute.value, encoded)) return;
  }
  SchemaContext context(site, proto);
  try {
    // The inference functions rely on what this checks.
    onnx::checker::CheckerContext imports;
    imports.set_ir_version(onnx::IR_VERSION);
    imports.set_opset_imports({{node.domain, schema->SinceVersion()}});
    onnx::checker::check_node(proto, imports, {});
    schema->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception&) {
    return;
  }
  context.conclude(site);
}

}  // namespace onnxvet::ir
