#include <algorithm>
#include <unordered_map>

#include "ir/edit/edit.h"
#include "ir/edit/prune.h"
#include "ir/infer/inference.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

// The values of a main graph by name.
class ValueIndex {
 public:
  explicit ValueIndex(const Graph& graph) : graph_(graph) {
    for (Value* value : graph.inputs()) add(value);
    for (Value* value : graph.initializers()) add(value);
    for (const Node& node : graph) {
      for (Value* value : node.outputs()) add(value);
    }
  }

  std::vector<Value*> find_all(std::span<const std::string> names) const {
    std::vector<Value*> found;
    for (const std::string& name : names) {
      const auto entry = values_.find(name);
      if (entry == values_.end()) explain_missing(name);
      if (std::ranges::find(found, entry->second) != found.end()) fail("the value '{}' is named twice", name);
      found.push_back(entry->second);
    }
    return found;
  }

  std::string unused_name(std::string name) const {
    while (values_.contains(name)) name += "_uncut";
    return name;
  }

 private:
  void add(Value* value) {
    if (value && values_.emplace(value->name, value).second) names_.push_back(value->name);
  }

  [[noreturn]] void explain_missing(const std::string& name) const {
    for_each_node(graph_, [&](const Node& node) {
      for (const Value* output : node.outputs()) {
        if (!output || output->name != name) continue;
        fail("the value '{}' lies inside {}: a model can be cut only in its main graph", name,
             graph_.holder_of(output->producer())->label());
      }
    });
    for (const Node& node : graph_) {
      if (node.name != name || !node.output()) continue;
      fail("'{}' is a node, not a value; its output is '{}'", name, node.output()->name);
    }
    if (const auto likely = closest(name, names_))
      fail("the model has no value '{}'; did you mean '{}'?", name, *likely);
    fail("the model has no value '{}'", name);
  }

  const Graph& graph_;
  std::unordered_map<std::string, Value*> values_;
  std::vector<std::string> names_;
};

// What inference proved; the file's own claim only where that leaves the type or the rank open.
Declaration interface_declaration(const Value& value) {
  if (value.declared && (value.is_input() || value.is_output())) return *value.declared;
  const std::optional<Declaration> proven = declare(value.facts);
  if (proven && (proven->shape || !value.declared)) return *proven;
  if (value.declared && value.declared->kind != Kind::Unknown) return *value.declared;
  fail("cannot cut at '{}': its type is not known, and the model has no value_info for it", value.name);
}

// The value that takes the place of `value` as an input.
Value* open_as_input(Graph& graph, Value* value, const ValueIndex& index) {
  value->declared = interface_declaration(*value);
  if (!value->producer()) {
    if (value->initializer() && !value->is_input()) graph.remove_initializer(value);
    return value;
  }
  Value* input = graph.add_value(value->name);
  input->declared = value->declared;
  // The producer stays if another of its outputs is needed.
  value->name = index.unused_name(value->name);
  Graph::redirect_uses(value, input);
  graph.redirect_outputs(value, input);
  return input;
}

}  // namespace

void cut_model(Model& model, std::span<const std::string> inputs, std::span<const std::string> outputs) {
  if (inputs.empty() && outputs.empty()) return;
  settle_old_initializers(model);
  Graph& graph = *model.graph;
  const ValueIndex index(graph);
  std::vector<Value*> new_inputs = index.find_all(inputs);
  const std::vector<Value*> new_outputs = index.find_all(outputs);

  Inference inference(model);
  inference.infer_model();
  for (Value* output : new_outputs) output->declared = interface_declaration(*output);
  if (!new_outputs.empty()) graph.set_outputs(new_outputs);
  for (Value*& input : new_inputs) input = open_as_input(graph, input, index);
  prune(graph);

  for (Value* input : graph.inputs()) {
    if (input->is_used() && std::ranges::find(inputs, input->name) == inputs.end()) new_inputs.push_back(input);
  }
  graph.set_inputs(std::move(new_inputs));
  prune(graph);
}

}  // namespace onnxvet::ir
