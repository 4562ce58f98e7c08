#include "validate/coverage/twins.h"

#include <algorithm>
#include <unordered_map>

#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

using ir::Node;
using ir::Value;

// Compares a node of one model with a node of the other, back to the graph's inputs, or to values that were reached and
// have one name. Names count for nothing else. What it has found equal it remembers, so that the cost stays linear.
class Matcher {
 public:
  Matcher(const Unreached& unreached, const ir::Model& other) : unreached_(unreached) {
    for (const Node* node : all_nodes(other)) {
      for (const Value* input : node->inputs()) {
        if (input && !input->constant()) readers_[input].push_back(node);
      }
      if (std::ranges::all_of(node->inputs(), [](const Value* input) { return !input || input->constant(); }))
        readers_[nullptr].push_back(node);
      for (const Value* output : node->outputs()) {
        if (output) by_name_[output->name].push_back(output);
      }
      for (const ir::Subgraph& body : node->subgraphs()) add_inputs(*body.graph);
    }
    add_inputs(*other.graph);
    for (const ir::Function& function : other.functions) add_inputs(*function.body);
  }

  // Nodes must be asked for in their order.
  bool has_twin(const Node& node) {
    const auto computed =
        std::ranges::find_if(node.inputs(), [](const Value* input) { return input && !input->constant(); });
    bool found = false;
    for (const Value* start :
         computed == node.inputs().end() ? std::vector<const Value*>{nullptr} : twins_of(**computed)) {
      for (const Node* candidate : readers_[start]) {
        if (!are_alike(node, *candidate)) continue;
        found = true;
        for (size_t i = 0; i < node.outputs().size(); ++i) twins_[node.output(i)].push_back(candidate->output(i));
      }
    }
    return found;
  }

 private:
  void add_inputs(const ir::Graph& graph) {
    for (const Value* input : graph.inputs())
      (graph.parent() ? inner_inputs_[place_of(*input)] : by_name_[input->name]).push_back(input);
  }

  static size_t place_of(const Value& input) {
    return std::ranges::find(input.graph().inputs(), &input) - input.graph().inputs().begin();
  }

  std::vector<const Value*> twins_of(const Value& value) {
    if (value.is_input() && value.graph().parent()) return inner_inputs_[place_of(value)];
    std::vector<const Value*> twins = twins_[&value];
    if (unreached_.nodes.contains(value.producer())) return twins;
    for (const Value* namesake : by_name_[value.name]) {
      if (std::ranges::count(twins, namesake) == 0) twins.push_back(namesake);
    }
    return twins;
  }

  bool are_alike(const Value* a, const Value* b) {
    if (!a || !b) return a == b;
    if (a->constant() || b->constant()) return a->constant() && b->constant() && *a->constant() == *b->constant();
    return std::ranges::count(twins_of(*a), b) > 0;
  }

  // A subgraph's nodes are asked for themselves. Here it only counts which branch is which.
  bool are_alike(const Node& a, const Node& b) {
    const auto has_too = [&](const ir::Attribute& attribute) {
      const ir::Attribute* twin = b.find_attribute(attribute.name);
      return twin && twin->value == attribute.value;
    };
    const auto ends_alike = [&](const ir::Subgraph& body) {
      const ir::Graph* twin = b.subgraph(body.attribute);
      return twin && std::ranges::equal(body.graph->outputs(), twin->outputs(),
                                        [&](const Value* x, const Value* y) { return are_alike(x, y); });
    };
    return a.is(b.domain, b.op) && a.outputs().size() == b.outputs().size() &&
           a.attributes.size() == b.attributes.size() && std::ranges::all_of(a.attributes, has_too) &&
           std::ranges::equal(a.inputs(), b.inputs(),
                              [&](const Value* x, const Value* y) { return are_alike(x, y); }) &&
           (!unreached_.nodes.contains(&a) || std::ranges::all_of(a.subgraphs(), ends_alike));
  }

  const Unreached& unreached_;
  std::unordered_map<const Value*, std::vector<const Node*>>
      readers_;  // under null, the nodes that read only constants
  std::unordered_map<std::string, std::vector<const Value*>> by_name_;
  std::unordered_map<size_t, std::vector<const Value*>> inner_inputs_;
  std::unordered_map<const Value*, std::vector<const Value*>> twins_;
};

// A node comes after those of its subgraphs.
const Node* first_without_twin(const ir::Graph& graph, const Unreached& unreached, Matcher& matcher) {
  for (const Node& node : graph) {
    for (const ir::Subgraph& body : node.subgraphs()) {
      if (const Node* found = first_without_twin(*body.graph, unreached, matcher)) return found;
    }
    if (node.output() && node.output()->constant()) continue;
    if (!matcher.has_twin(node) && unreached.nodes.contains(&node)) return &node;
  }
  return nullptr;
}

}  // namespace

const Node* find_unreached_difference(const ir::Model& model, const Unreached& unreached, const ir::Model& other) {
  if (unreached.nodes.empty()) return nullptr;
  Matcher matcher(unreached, other);
  for (const ir::Function& function : model.functions) {
    if (const Node* found = first_without_twin(*function.body, unreached, matcher)) return found;
  }
  return first_without_twin(*model.graph, unreached, matcher);
}

}  // namespace onnxvet::validate
