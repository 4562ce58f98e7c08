#include "ir/schema/schema.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "ir/io/io.h"
#include "ir/ops/versions.h"

namespace onnxvet::ir {
namespace {

// "tensor(float)", "seq(tensor(int64))"
std::pair<Kind, DType> type_of(std::string_view spelled) {
  Kind kind = spelled.starts_with("tensor") ? Kind::Tensor : Kind::Other;
  if (spelled.starts_with("seq")) kind = Kind::Sequence;
  if (spelled.starts_with("optional")) kind = Kind::Optional;
  const size_t start = spelled.rfind('(') + 1;
  const std::string_view element = spelled.substr(start, spelled.find(')') - start);
  for (int32_t number = 1; number <= onnx::TensorProto::DataType_MAX; ++number) {
    if (name_of(static_cast<DType>(number)) == element) return {kind, static_cast<DType>(number)};
  }
  return {kind, DType::Undefined};
}

std::vector<FormalParameter> describe(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  std::vector<FormalParameter> described;
  for (const auto& parameter : parameters) {
    FormalParameter& formal = described.emplace_back();
    formal.name = parameter.GetName();
    formal.type_variable = parameter.GetTypeStr();
    formal.optional = parameter.GetOption() == onnx::OpSchema::Optional;
    formal.variadic = parameter.GetOption() == onnx::OpSchema::Variadic;
    formal.mixed = !parameter.GetIsHomogeneous();
    for (const auto* type : parameter.GetTypes()) {
      formal.types.push_back(type_of(*type));
    }
  }
  return described;
}

std::optional<AttributeValue> simple_value(const onnx::AttributeProto& attribute) {
  if (attribute.has_i()) return attribute.i();
  if (attribute.has_f()) return attribute.f();
  if (attribute.has_s()) return attribute.s();
  return std::nullopt;
}

OperatorSchema describe(const onnx::OpSchema& schema) {
  OperatorSchema described{.since = schema.SinceVersion(),
                           .deprecated = schema.Deprecated(),
                           .fewest_inputs = static_cast<size_t>(schema.min_input()),
                           .inputs = describe(schema.inputs()),
                           .outputs = describe(schema.outputs())};
  for (const auto& [name, attribute] : schema.attributes()) {
    described.attributes.push_back({name, simple_value(attribute.default_value)});
  }
  return described;
}

const FormalParameter* parameter_at(const std::vector<FormalParameter>& parameters, size_t index) {
  if (index < parameters.size()) return &parameters[index];
  return !parameters.empty() && parameters.back().variadic ? &parameters.back() : nullptr;
}

const onnx::OpSchema* registered(const std::string& op, int64_t opset) {
  if (opset > kNewestOpset) return nullptr;
  return onnx::OpSchemaRegistry::Schema(op, static_cast<int>(std::max<int64_t>(opset, 0)));
}

// The node alone, with inputs that are declared from their facts.
onnx::GraphProto encode_alone(const Node& node, int64_t opset) {
  Model model{.ir_version = onnx::IR_VERSION, .opsets = {{"", opset}}};
  std::vector<Value*> inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(input ? model.graph->add_input("in" + std::to_string(inputs.size()), declare(input->facts))
                           : nullptr);
  }
  Node& copy = model.graph->add_node(node.op, inputs);
  copy.attributes = node.attributes;
  for (const Value* output : node.outputs()) {
    if (output) {
      copy.add_output("out" + std::to_string(output->index()));
    } else {
      copy.add_omitted_output();
    }
  }
  onnx::ModelProto encoded;
  if (!encoded.ParseFromString(encode_model(model))) return {};
  return encoded.graph();
}

std::optional<onnx::FunctionProto> function_of(const onnx::OpSchema& schema, const onnx::GraphProto& call) {
  if (!schema.HasContextDependentFunction()) {
    const onnx::FunctionProto* function = schema.HasFunction() ? schema.GetFunction(schema.SinceVersion()) : nullptr;
    return function ? std::optional(*function) : std::nullopt;
  }
  std::vector<onnx::TypeProto> types;
  int given = 0;
  for (const std::string& name : call.node(0).input()) {
    types.push_back(name.empty() ? onnx::TypeProto() : call.input(given++).type());
  }
  onnx::FunctionProto function;
  const onnx::FunctionBodyBuildContextImpl context(call.node(0), types);
  if (!schema.BuildContextDependentFunction(context, function)) return std::nullopt;
  return function;
}

const onnx::AttributeProto* argument(const std::string& name, const onnx::NodeProto& call,
                                     const onnx::OpSchema& schema) {
  for (const onnx::AttributeProto& attribute : call.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  const auto formal = schema.attributes().find(name);
  const bool has_default = formal != schema.attributes().end() && formal->second.default_value.has_type();
  return has_default ? &formal->second.default_value : nullptr;
}

void bind_attributes(onnx::GraphProto& body, const onnx::NodeProto& call, const onnx::OpSchema& schema) {
  for (onnx::NodeProto& node : *body.mutable_node()) {
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> formal;
    formal.Swap(node.mutable_attribute());
    for (onnx::AttributeProto& attribute : formal) {
      if (attribute.has_g()) bind_attributes(*attribute.mutable_g(), call, schema);
      const std::string& reference = attribute.ref_attr_name();
      const onnx::AttributeProto* value = reference.empty() ? &attribute : argument(reference, call, schema);
      if (!value) continue;
      onnx::AttributeProto& bound = *node.add_attribute();
      bound = *value;
      bound.set_name(attribute.name());
    }
  }
}

// A body leaves out the optional outputs that the node omits. Any value holds their places.
void add_outputs(onnx::GraphProto& body, const onnx::FunctionProto& function, size_t wanted) {
  for (int i = 0; i < function.output_size() && static_cast<size_t>(i) < wanted; ++i) {
    const auto computes = [&](const onnx::NodeProto& node) {
      return std::find(node.output().begin(), node.output().end(), function.output(i)) != node.output().end();
    };
    const bool computed = std::any_of(body.node().begin(), body.node().end(), computes);
    body.add_output()->set_name(computed ? function.output(i) : body.node(0).output(0));
  }
}

}  // namespace

bool FormalParameter::takes(Kind kind, DType dtype) const {
  return std::any_of(types.begin(), types.end(), [&](const std::pair<Kind, DType>& type) {
    return (kind == Kind::Unknown || kind == type.first) && (dtype == DType::Undefined || dtype == type.second);
  });
}

const FormalParameter* OperatorSchema::input(size_t index) const { return parameter_at(inputs, index); }
const FormalParameter* OperatorSchema::output(size_t index) const { return parameter_at(outputs, index); }

const FormalAttribute* OperatorSchema::attribute(std::string_view name) const {
  const auto found = std::find_if(attributes.begin(), attributes.end(),
                                  [&](const FormalAttribute& formal) { return formal.name == name; });
  return found == attributes.end() ? nullptr : &*found;
}

const OperatorSchema* find_schema(const std::string& op, int64_t opset) {
  static std::mutex mutex;
  static std::map<const onnx::OpSchema*, OperatorSchema> described;
  const onnx::OpSchema* schema = registered(op, opset);
  if (!schema) return nullptr;
  const std::scoped_lock lock(mutex);
  const auto found = described.find(schema);
  return found != described.end() ? &found->second : &described.emplace(schema, describe(*schema)).first->second;
}

std::optional<Model> standard_definition(const Node& node, int64_t opset) {
  const onnx::OpSchema* schema = registered(node.op, opset);
  if (!schema || !node.subgraphs().empty()) return std::nullopt;
  const onnx::GraphProto call = encode_alone(node, opset);
  if (call.node_size() != 1) return std::nullopt;
  try {
    const std::optional<onnx::FunctionProto> function = function_of(*schema, call);
    if (!function || function->node().empty()) return std::nullopt;
    onnx::ModelProto model;
    model.set_ir_version(onnx::IR_VERSION);
    *model.mutable_opset_import() = function->opset_import();
    onnx::GraphProto& body = *model.mutable_graph();
    *body.mutable_node() = function->node();
    for (const std::string& name : function->input()) body.add_input()->set_name(name);
    add_outputs(body, *function, node.outputs().size());
    bind_attributes(body, call.node(0), *schema);
    return decode_model(Bytes::from_string(model.SerializeAsString()));
  } catch (const std::exception&) {  // ONNX's builders throw on attributes that make no sense
    return std::nullopt;
  }
}

}  // namespace onnxvet::ir
