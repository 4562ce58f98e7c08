#include "ir/io/encode.h"

#include "ir/io/attribute_codec.h"
#include "ir/io/fields.h"
#include "ir/io/tensor_codec.h"
#include "ir/io/type_codec.h"
#include "ir/ops/versions.h"

namespace onnxvet::ir {
namespace {

wire::Writer write_graph(const Graph& graph, const ExternalPlacer& place);

wire::Writer write_opset(const OpsetImport& import) {
  wire::Writer out;
  out.string(field::opset::kDomain, import.domain);
  out.integer(field::opset::kVersion, import.version);
  return out;
}

void write_subgraphs(wire::Writer& out, const std::vector<Subgraph>& bodies, const ExternalPlacer& place) {
  namespace f = field::attribute;
  for (size_t i = 0; i < bodies.size();) {
    const Subgraph& first = bodies[i];
    wire::Writer attribute;
    attribute.string(f::kName, first.attribute);
    for (; i < bodies.size() && bodies[i].attribute == first.attribute; ++i) {
      attribute.message(first.in_list ? f::kGraphs : f::kGraph, write_graph(*bodies[i].graph, place));
    }
    attribute.integer(f::kType, first.in_list ? field::attribute_type::kGraphs : field::attribute_type::kGraph);
    attribute.fields(first.extra);
    out.message(field::node::kAttribute, attribute);
  }
}

wire::Writer write_node(const Node& node, const ExternalPlacer& place) {
  namespace f = field::node;
  const auto name_of = [](const Value* value) { return value ? std::string_view(value->name) : std::string_view(); };
  wire::Writer out;
  for (const Value* value : node.inputs()) out.string(f::kInput, name_of(value));
  for (const Value* value : node.outputs()) out.string(f::kOutput, name_of(value));
  out.string_if_any(f::kName, node.name);
  out.string(f::kOp, node.op);
  for (const Attribute& attribute : node.attributes) out.message(f::kAttribute, write_attribute(attribute, place));
  write_subgraphs(out, node.subgraphs(), place);
  out.string_if_any(f::kDomain, written_domain(node));
  out.string_if_any(f::kOverload, node.overload);
  out.fields(node.extra);
  return out;
}

// Of the values that are not declared as inputs or outputs.
void write_value_infos(wire::Writer& out, uint32_t number, const Graph& graph) {
  const auto write = [&](const Value* value) {
    if (value && value->declared && !value->is_input() && !value->is_output()) {
      out.message(number, write_value_info(value->name, value->declared));
    }
  };
  for (const Value* value : graph.initializers()) write(value);
  for (const Node& node : graph) {
    for (const Value* value : node.outputs()) write(value);
  }
}

wire::Writer write_port(const Value& value) {
  return write_value_info(value.name, value.declared ? value.declared : declare(value.facts));
}

wire::Writer write_graph(const Graph& graph, const ExternalPlacer& place) {
  namespace f = field::graph;
  wire::Writer out;
  for (const Node& node : graph) out.message(f::kNode, write_node(node, place));
  out.string(f::kName, graph.name);
  for (const Value* value : graph.initializers()) {
    out.message(f::kInitializer, write_tensor(*value->initializer(), value->name, value->initializer_extra, place));
  }
  for (const Value* value : graph.inputs()) out.message(f::kInput, write_port(*value));
  for (const Value* value : graph.outputs()) out.message(f::kOutput, write_port(*value));
  write_value_infos(out, f::kValueInfo, graph);
  out.fields(graph.extra);
  return out;
}

// A function has no initializers.
wire::Writer write_as_constant_node(const Value& initializer, const ExternalPlacer& place) {
  wire::Writer out;
  out.string(field::node::kOutput, initializer.name);
  out.string(field::node::kOp, "Constant");
  out.message(field::node::kAttribute, write_attribute({"value", *initializer.initializer()}, place));
  return out;
}

wire::Writer write_function(const Function& function, const ExternalPlacer& place) {
  namespace f = field::function;
  const Graph& body = *function.body;
  wire::Writer out;
  out.string(f::kName, function.name);
  for (const Value* value : body.inputs()) out.string(f::kInput, value->name);
  for (const Value* value : body.outputs()) out.string(f::kOutput, value->name);
  for (const std::string& name : function.required_attributes) out.string(f::kAttribute, name);
  for (const Value* value : body.initializers()) out.message(f::kNode, write_as_constant_node(*value, place));
  for (const Node& node : body) out.message(f::kNode, write_node(node, place));
  for (const OpsetImport& import : function.opsets) out.message(f::kOpset, write_opset(import));
  out.string(f::kDomain, function.domain);
  for (const Attribute& attribute : function.default_attributes)
    out.message(f::kDefault, write_attribute(attribute, place));
  for (const auto* ports : {&body.inputs(), &body.outputs()}) {
    for (const Value* value : *ports) {
      if (value->declared) out.message(f::kValueInfo, write_port(*value));
    }
  }
  write_value_infos(out, f::kValueInfo, body);
  out.string_if_any(f::kOverload, function.overload);
  out.fields(function.extra);
  return out;
}

}  // namespace

wire::Writer write_model(const Model& model, const ExternalPlacer& place) {
  wire::Writer out;
  out.integer(field::model::kIrVersion, model.ir_version);
  out.fields(model.extra);
  out.message(field::model::kGraph, write_graph(*model.graph, place));
  for (const OpsetImport& import : model.opsets) out.message(field::model::kOpset, write_opset(import));
  for (const Function& function : model.functions)
    out.message(field::model::kFunction, write_function(function, place));
  return out;
}

wire::Writer with_ir_version(wire::Writer model, int64_t version) {
  model.integer(field::model::kIrVersion, version);  // of a field that comes twice, the last counts
  return model;
}

std::string encode_model(const Model& model, const ExternalPlacer& place) {
  return write_model(model, place).flatten();
}

uint64_t encoded_size(const Model& model) { return write_model(model, {}).size(); }

}  // namespace onnxvet::ir
