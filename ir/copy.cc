#include "ir/copy.h"

#include <algorithm>

namespace onnxvet::ir {
namespace {

Value* mapped(const ValueMap& map, Value* value) {
  const auto found = map.find(value);
  return found == map.end() ? value : found->second;
}

Value* adopt(const Value& original, Value* copy, ValueMap& map) {
  copy->facts = original.facts;
  copy->declared = original.declared;
  copy->initializer_extra = original.initializer_extra;
  map[&original] = copy;
  return copy;
}

// A sparse initializer is a name without a role; its data travels in the graph's `extra`.
void copy_sparse_initializers(const Graph& from, Graph& into, ValueMap& map) {
  if (from.extra.empty()) return;
  const auto visit = [&](const Value* value) {
    const bool sparse = value && &value->graph() == &from && !value->producer() && !value->is_input();
    if (sparse && !map.contains(value)) adopt(*value, into.add_value(value->name), map);
  };
  for_each_node(from, [&](const Node& node) { std::for_each(node.inputs().begin(), node.inputs().end(), visit); });
  std::for_each(from.outputs().begin(), from.outputs().end(), visit);
}

void copy_initializers(const Graph& from, Graph& into, ValueMap& map) {
  for (const Value* value : from.initializers()) {
    if (!map.contains(value)) adopt(*value, into.add_initializer(value->name, *value->initializer()), map);
  }
}

Function copy_function(const Function& function) {
  Function copy{
      function.name,  function.domain, function.overload, function.required_attributes, function.default_attributes,
      function.opsets};
  copy.extra = function.extra;
  ValueMap map;
  copy_graph(*function.body, *copy.body, map);
  return copy;
}

std::optional<Declaration> declare_loosely(const Value& value) {
  std::optional<Declaration> declaration = declare(value.facts);
  if (!declaration) return value.declared;
  if (declaration->shape) {
    // A runtime may take equal names for equal sizes, and share buffers between them.
    for (DeclaredDim& dim : *declaration->shape) dim.name.clear();
  }
  return declaration;
}

}  // namespace

Node& copy_node(const Node& node, Graph& into, ValueMap& map) {
  std::vector<Value*> inputs;
  inputs.reserve(node.inputs().size());
  for (Value* value : node.inputs()) inputs.push_back(mapped(map, value));
  Node& copy = into.add_node(node.op, inputs);
  copy.domain = node.domain;
  copy.overload = node.overload;
  copy.name = node.name;
  copy.attributes = node.attributes;
  copy.extra = node.extra;
  copy.origins = node.origins;
  for (const Subgraph& body : node.subgraphs()) {
    copy_graph(*body.graph, copy.add_subgraph(body.attribute, body.in_list, body.extra), map);
  }
  for (const Value* value : node.outputs()) {
    if (value) {
      adopt(*value, copy.add_output(value->name), map);
    } else {
      copy.add_omitted_output();
    }
  }
  return copy;
}

void copy_body(const Graph& from, Graph& into, ValueMap& map) {
  copy_initializers(from, into, map);
  for (const Node& node : from) copy_node(node, into, map);
}

void copy_graph(const Graph& from, Graph& into, ValueMap& map) {
  into.name = from.name;
  into.extra = from.extra;
  for (const Value* value : from.initializers()) map.erase(value);  // the same graph may be copied twice
  copy_initializers(from, into, map);
  std::vector<Value*> inputs;
  for (Value* value : from.inputs()) {
    inputs.push_back(value->initializer() ? map.at(value) : adopt(*value, into.add_value(value->name), map));
  }
  into.set_inputs(std::move(inputs));
  copy_sparse_initializers(from, into, map);
  for (const Node& node : from) copy_node(node, into, map);
  for (Value* value : from.outputs()) into.add_output(mapped(map, value));
}

Model copy_model(const Model& model) {
  Model copy{.ir_version = model.ir_version,
             .opsets = model.opsets,
             .extra = model.extra,
             .had_external_data = model.had_external_data,
             .source_files = model.source_files};
  ValueMap map;
  map.reserve(2 * model.graph->size());
  copy_graph(*model.graph, *copy.graph, map);
  for (const Function& function : model.functions) copy.functions.push_back(copy_function(function));
  return copy;
}

Model extract(const Model& model, std::span<const Node* const> nodes, std::span<const Value* const> outputs) {
  Model part{.ir_version = model.ir_version, .opsets = model.opsets};
  Graph& graph = *part.graph;
  graph.name = "part";
  ValueMap map;
  const auto provide = [&](const Value* value) {
    if (!value || map.contains(value)) return;
    Value* copy = value->constant() ? graph.add_initializer(value->name, *value->constant())
                                    : graph.add_input(value->name, declare_loosely(*value));
    copy->facts = value->facts;
    map[value] = copy;
  };
  for (const Node* node : nodes) {
    for (const Value* value : node->inputs()) provide(value);
    for (const Value* value : node->captures()) provide(value);
    for (Value* value : copy_node(*node, graph, map).outputs()) {
      if (value) value->declared.reset();
    }
  }
  for (const Value* value : outputs) {
    provide(value);
    map[value]->declared = declare_loosely(*value);
    graph.add_output(map[value]);
  }
  bool calls_functions = false;
  for_each_node(graph, [&](const Node& node) {
    calls_functions = calls_functions || model.function_called_by(node);
    if (part.opset(node.domain) == 0 && node.domain == kMicrosoftDomain) part.set_opset(node.domain, 1);
  });
  if (calls_functions) {
    for (const Function& function : model.functions) part.functions.push_back(copy_function(function));
  }
  settle_old_initializers(part);
  return part;
}

}  // namespace onnxvet::ir
