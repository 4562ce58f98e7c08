#include <utility>

#include "ir/batch/batch.h"
#include "ir/copy.h"
#include "ir/ops/axes.h"
#include "support/text.h"

namespace onnxvet::ir {
namespace {

Value* add_node(Graph& graph, const char* op, const std::vector<Value*>& inputs, int64_t axis, std::string name) {
  Node& node = graph.add_node(op, inputs);
  node.set_attribute("axis", axis);
  return node.add_output(std::move(name));
}

// Runs `body` on one of the batches in the inputs of `graph`. `map` has those inputs and the weights.
void add_copy(const Graph& body, const FixedBatch& batch, int64_t number, Graph& graph, ValueMap& map) {
  const std::string suffix = text("/batch{}", number);
  Ints rows = first_numbers(batch.size);
  for (int64_t& row : rows) row += number * batch.size;
  Value* picked = graph.add_initializer("rows" + suffix, Tensor::list(rows));
  for (const Value* input : body.inputs()) {
    const auto axis = batch.axes.find(input->name);
    if (axis != batch.axes.end())
      map[input] = add_node(graph, "Gather", {map.at(input), picked}, axis->second, input->name + suffix);
  }
  for (const Node& node : body) {
    Node& copy = copy_node(node, graph, map);
    if (!copy.name.empty()) copy.name += suffix;
    for (Value* output : copy.outputs()) {
      if (output) output->name += suffix;
    }
  }
}

}  // namespace

Model one_batch_at_a_time(const Model& model, const FixedBatch& batch, const OutputAxes& outputs, int64_t count) {
  Model result = copy_model(model);
  const std::unique_ptr<Graph> body = std::exchange(result.graph, std::make_unique<Graph>());
  Graph& graph = *result.graph;
  graph.name = body->name;
  ValueMap shared;
  for (const Value* weight : body->initializers())
    shared[weight] = graph.add_initializer(weight->name, *weight->initializer());
  for (const Value* input : body->required_inputs()) {
    Value* wider = shared[input] = graph.add_input(input->name, input->declared);
    const auto axis = batch.axes.find(input->name);
    if (axis != batch.axes.end()) (*wider->declared->shape)[axis->second].size = count * batch.size;
  }
  std::vector<ValueMap> copies(count, shared);
  for (int64_t number = 0; number < count; ++number) add_copy(*body, batch, number, graph, copies[number]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value* output = body->outputs()[i];
    std::vector<Value*> parts;
    for (const ValueMap& copy : copies) parts.push_back(copy.at(output));
    if (output->is_input() || !output->producer()) {
      graph.add_output(shared.at(output));
    } else if (outputs[i]) {
      graph.add_output(add_node(graph, "Concat", parts, *outputs[i], output->name));
    } else {
      graph.add_output(graph.add_node("Identity", std::span(parts).first(1)).add_output(output->name));
    }
  }
  return result;
}

}  // namespace onnxvet::ir
