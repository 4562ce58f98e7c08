#include <algorithm>
#include <unordered_map>

#include "ir/io/attribute_codec.h"
#include "ir/io/call_graph.h"
#include "ir/io/fields.h"
#include "ir/io/io.h"
#include "ir/io/limits.h"
#include "ir/io/tensor_codec.h"
#include "ir/io/type_codec.h"
#include "ir/ops/versions.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

using Messages = std::vector<std::string_view>;

// The names that a graph defines, inside those of the graphs around it.
class Scope {
 public:
  explicit Scope(const Scope* outer) : outer_(outer), depth_(outer ? outer->depth_ + 1 : 0) {
    if (depth_ > kMaxGraphNesting) fail("its subgraphs are nested deeper than the limit of {}", kMaxGraphNesting);
  }

  void reserve(size_t count) { values_.reserve(count); }
  void define(std::string_view name, Value* value) {
    if (name.empty()) fail("an input or initializer has no name");
    if (!values_.emplace(name, value).second) fail("the name '{}' is defined twice", name);
  }
  Value* local(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : found->second;
  }
  Value* find(std::string_view name) const {
    Value* value = local(name);
    return value || !outer_ ? value : outer_->find(name);
  }

 private:
  const Scope* outer_;
  int depth_;
  std::unordered_map<std::string_view, Value*> values_;
};

OpsetImport read_opset(std::string_view message) {
  OpsetImport import{};
  wire::Field item;
  for (wire::Reader reader(message); reader.next(item);) {
    if (item.number == field::opset::kDomain) import.domain = item.bytes();
    if (item.number == field::opset::kVersion) import.version = item.integer();
  }
  return import;
}

void add_output(Graph& graph, const Scope& scope, std::string_view name, std::optional<Declaration> declaration) {
  Value* value = scope.find(name);
  if (!value) fail("nothing produces the output '{}'", name);
  if (&value->graph() != &graph) {
    // Passes may rely on an output being a value of its own graph.
    value = graph.add_node("Identity", {&value, 1}).add_output(text("{}_in_{}", name, graph.name));
  }
  const bool keeps_input_contract = value->is_input() && value->declared && value->declared->kind != Kind::Unknown;
  if (declaration && !keeps_input_contract) value->declared = std::move(declaration);
  graph.add_output(value);
}

void add_value_infos(const Messages& messages, const Scope& scope) {
  for (const std::string_view message : messages) {
    ValueInfo info = read_value_info(message);
    Value* value = scope.local(info.name);
    if (value && !value->declared) value->declared = std::move(info.declaration);
  }
}

class Decoder {
 public:
  Decoder(const Bytes& file, const ExternalReader& read_external) : file_(file), read_external_(read_external) {}

  Model read_model() {
    Model model;
    Messages graphs;
    wire::Field item;
    for (wire::Reader reader(file_.view()); reader.next(item);) {
      switch (item.number) {
        case field::model::kIrVersion:
          model.ir_version = item.integer();
          break;
        case field::model::kOpset:
          model.opsets.push_back(read_opset(item.bytes()));
          break;
        case field::model::kGraph:
          graphs.push_back(item.bytes());
          break;
        case field::model::kFunction:
          model.functions.push_back(read_function(item.bytes()));
          break;
        default:
          model.extra += item.encoded;
      }
    }
    if (graphs.size() != 1) fail("it holds {} graphs, where an ONNX model has one", graphs.size());
    read_graph(graphs.front(), *model.graph, nullptr);
    if (model.opsets.empty() && model.ir_version >= 3) fail("it imports no opset, so it may be truncated");
    check_call_graph(model);
    set_newer_nodes_apart(model);
    return model;
  }

 private:
  void read_graph(std::string_view message, Graph& graph, const Scope* outer) {
    Scope scope(outer);
    Messages nodes;
    Messages inputs;
    Messages outputs;
    Messages value_infos;
    wire::Field item;
    for (wire::Reader reader(message); reader.next(item);) {
      switch (item.number) {
        case field::graph::kName:
          graph.name = item.bytes();
          break;
        case field::graph::kNode:
          nodes.push_back(item.bytes());
          break;
        case field::graph::kInput:
          inputs.push_back(item.bytes());
          break;
        case field::graph::kOutput:
          outputs.push_back(item.bytes());
          break;
        case field::graph::kValueInfo:
          value_infos.push_back(item.bytes());
          break;
        case field::graph::kInitializer:
          read_initializer(item.bytes(), graph, scope);
          break;
        case field::graph::kSparseInitializer: {
          const std::string_view name = read_sparse_name(item.bytes(), file_);
          scope.define(name, graph.add_value(std::string(name)));
          [[fallthrough]];
        }
        default:
          graph.extra += item.encoded;
      }
    }
    read_inputs(inputs, graph, scope);
    read_nodes(nodes, graph, scope);
    for (const std::string_view output : outputs) {
      ValueInfo info = read_value_info(output);
      add_output(graph, scope, info.name, std::move(info.declaration));
    }
    add_value_infos(value_infos, scope);
  }

  void read_initializer(std::string_view message, Graph& graph, Scope& scope) {
    NamedTensor read = read_tensor(message, file_, read_external_);
    const Value* twin = scope.local(read.name);
    if (twin && twin->initializer() && *twin->initializer() == read.tensor) return;  // some exporters repeat them
    Value* value = graph.add_initializer(std::string(read.name), std::move(read.tensor));
    value->initializer_extra = std::move(read.extra);
    scope.define(read.name, value);
  }

  static void read_inputs(const Messages& messages, Graph& graph, Scope& scope) {
    std::vector<Value*> inputs;
    for (const std::string_view message : messages) {
      ValueInfo info = read_value_info(message);
      Value* value = scope.local(info.name);  // its default, if it has one
      if (!value || value->declared) {
        value = graph.add_value(std::string(info.name));
        scope.define(info.name, value);
      }
      value->declared = std::move(info.declaration);
      inputs.push_back(value);
    }
    graph.set_inputs(std::move(inputs));
  }

  // All outputs come first, since the nodes may be in any order.
  void read_nodes(const Messages& messages, Graph& graph, Scope& scope) {
    scope.reserve(2 * messages.size());
    for (const std::string_view message : messages) define_node(message, graph.add_node({}, {}), scope);
    Node* node = graph.first();
    for (const std::string_view message : messages) {
      connect_node(message, *node, scope);
      node = node->next();
    }
    graph.sort();
  }

  static void define_node(std::string_view message, Node& node, Scope& scope) {
    wire::Field item;
    for (wire::Reader reader(message); reader.next(item);) {
      switch (item.number) {
        case field::node::kInput:
        case field::node::kAttribute:
          break;
        case field::node::kName:
          node.name = item.bytes();
          break;
        case field::node::kOp:
          node.op = item.bytes();
          break;
        case field::node::kDomain:
          node.domain = item.bytes() == "ai.onnx" ? "" : item.bytes();
          break;
        case field::node::kOverload:
          node.overload = item.bytes();
          break;
        case field::node::kOutput:
          if (item.bytes().empty()) {
            node.add_omitted_output();
          } else {
            scope.define(item.bytes(), node.add_output(std::string(item.bytes())));
          }
          break;
        default:
          node.extra += item.encoded;
      }
    }
    if (node.op.empty()) fail("the node '{}' has no operator", node.label());
  }

  void connect_node(std::string_view message, Node& node, const Scope& scope) {
    std::vector<Value*> inputs;
    wire::Field item;
    for (wire::Reader reader(message); reader.next(item);) {
      if (item.number == field::node::kInput) {
        const std::string_view name = item.bytes();
        inputs.push_back(name.empty() ? nullptr : scope.find(name));
        if (!name.empty() && !inputs.back())
          fail("the node '{}' reads '{}', which nothing produces", node.label(), name);
      }
      if (item.number != field::node::kAttribute) continue;
      ReadAttribute read = read_attribute(item.bytes(), file_, read_external_);
      const std::string& name = read.attribute.name;
      if (!read.graphs.empty() && std::ranges::count(node.subgraphs(), name, &Subgraph::attribute) > 0) {
        fail("the node '{}' has the subgraph '{}' twice", node.label(), name);
      }
      for (const std::string_view body : read.graphs) {
        read_graph(body, node.add_subgraph(name, read.is_graph_list, read.attribute.extra), &scope);
      }
      if (read.graphs.empty()) node.attributes.push_back(std::move(read.attribute));
    }
    node.set_inputs(inputs);
  }

  Function read_function(std::string_view message) {
    namespace f = field::function;
    Function function;
    Scope scope(nullptr);
    Messages nodes;
    Messages outputs;
    Messages value_infos;
    wire::Field item;
    for (wire::Reader reader(message); reader.next(item);) {
      switch (item.number) {
        case f::kName:
          function.name = item.bytes();
          break;
        case f::kDomain:
          function.domain = item.bytes();
          break;
        case f::kOverload:
          function.overload = item.bytes();
          break;
        case f::kOpset:
          function.opsets.push_back(read_opset(item.bytes()));
          break;
        case f::kAttribute:
          function.required_attributes.emplace_back(item.bytes());
          break;
        case f::kDefault:
          function.default_attributes.push_back(read_default(item.bytes()));
          break;
        case f::kInput:
          scope.define(item.bytes(), function.body->add_input(std::string(item.bytes()), {}));
          break;
        case f::kNode:
          nodes.push_back(item.bytes());
          break;
        case f::kOutput:
          outputs.push_back(item.bytes());
          break;
        case f::kValueInfo:
          value_infos.push_back(item.bytes());
          break;
        default:
          function.extra += item.encoded;
      }
    }
    function.body->name = function.name;
    read_nodes(nodes, *function.body, scope);
    for (const std::string_view name : outputs) add_output(*function.body, scope, name, {});
    add_value_infos(value_infos, scope);
    return function;
  }

  Attribute read_default(std::string_view message) {
    ReadAttribute read = read_attribute(message, file_, read_external_);
    if (!read.graphs.empty())
      fail("the function attribute '{}' has a graph as its default, which is not supported", read.attribute.name);
    return std::move(read.attribute);
  }

  const Bytes& file_;
  const ExternalReader& read_external_;
};

}  // namespace

Model decode_model(const Bytes& encoded, const ExternalReader& read_external) {
  return Decoder(encoded, read_external).read_model();
}

}  // namespace onnxvet::ir
