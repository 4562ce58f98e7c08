#include "commands/reduce/excerpt.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "commands/reduce/anonymize.h"
#include "ir/copy.h"

namespace onnxvet::commands {
namespace {

constexpr size_t kLargestEmbedded = 1024;  // bytes

std::vector<ir::Value*> operands_of(const ir::Node& node) {
  std::vector<ir::Value*> operands = node.captures();
  operands.insert(operands.end(), node.inputs().begin(), node.inputs().end());
  std::erase(operands, nullptr);
  return operands;
}

// The results of each node that no other one reads.
std::vector<const ir::Value*> loose_ends(const Nodes& nodes) {
  std::unordered_set<const ir::Value*> read;
  for (const ir::Node* node : nodes) {
    for (const ir::Value* operand : operands_of(*node)) read.insert(operand);
  }
  std::vector<const ir::Value*> ends;
  for (const ir::Node* node : nodes) {
    for (const ir::Value* output : node->outputs()) {
      if (output && (output->is_output() || !read.contains(output))) ends.push_back(output);
    }
  }
  return ends;
}

ir::Declaration declaration_of(const ir::Tensor& tensor) {
  std::vector<ir::DeclaredDim> shape;
  for (const int64_t size : tensor.dims()) shape.push_back({size});
  return {ir::Kind::Tensor, tensor.dtype(), shape};
}

// A size or an index that is computed cannot be made up, and neither can a shape that depends on the data.
std::optional<ir::Tensor> actual_value(const ir::Value& value, const Recall& recall) {
  if (value.initializer()) return *value.initializer();
  const std::optional<ir::Ints> dims = value.shape() ? ir::numbers(*value.shape()) : std::nullopt;
  const std::optional<ir::Ints> elements = value.facts.elements ? ir::numbers(*value.facts.elements) : std::nullopt;
  if (dims && elements) return ir::Tensor::from_ints(value.dtype(), *dims, *elements);
  const bool is_small = dims && ir::element_count(*dims).value_or(INT64_MAX) <= kLargestSetting;
  return !dims || is_small ? recall(value) : std::nullopt;
}

void settle_inputs(ir::Graph& graph, const Nodes& nodes, const Recall& recall) {
  std::unordered_map<std::string_view, const ir::Value*> originals;
  for (const ir::Node* node : nodes) {
    for (const ir::Value* operand : operands_of(*node)) originals.emplace(operand->name, operand);
  }
  const std::vector<ir::Value*> offered = graph.inputs();
  graph.set_inputs({});
  std::vector<ir::Value*> inputs;
  for (ir::Value* input : offered) {
    const std::optional<ir::Tensor> actual = actual_value(*originals.at(input->name), recall);
    if (actual) {
      input->declared = declaration_of(*actual);
      graph.set_initializer(input, *actual);
    }
    if (actual && is_setting(*input)) continue;
    graph.remove_initializer(input);
    if (!input->declared) input->declared = ir::Declaration{input->facts.kind, input->dtype()};
    inputs.push_back(input);
  }
  graph.set_inputs(std::move(inputs));
}

void turn_weights_into_inputs(ir::Graph& graph) {
  std::vector<ir::Value*> inputs = graph.inputs();
  for (ir::Value* weight : graph.initializers()) {
    const ir::Tensor& tensor = *weight->initializer();
    if (tensor.bytes().size() <= kLargestEmbedded || !ir::is_numeric(tensor.dtype())) continue;
    weight->declared = declaration_of(tensor);
    graph.remove_initializer(weight);
    inputs.push_back(weight);
  }
  graph.set_inputs(std::move(inputs));
}

// ONNX wants a type and a rank for each output, and a faulty node has neither. Its first input's are the best guess.
void declare_outputs(const ir::Graph& graph) {
  for (ir::Value* output : graph.outputs()) {
    if (output->facts.kind == ir::Kind::Sequence)
      output->declared = ir::Declaration{ir::Kind::Sequence, output->dtype()};
    if (output->declared && (output->declared->shape || output->declared->kind != ir::Kind::Tensor)) continue;
    const ir::Value* like = output;
    while (!like->shape() && like->producer() && like->producer()->input(0)) like = like->producer()->input(0);
    const ir::DType type = output->dtype() == ir::DType::Undefined ? like->dtype() : output->dtype();
    output->declared = ir::Declaration{ir::Kind::Tensor, type, std::vector<ir::DeclaredDim>(like->rank().value_or(0))};
  }
}

}  // namespace

ir::Model make_excerpt(const ir::Model& model, const Nodes& nodes, Weights weights, const Recall& recall) {
  ir::Model excerpt = ir::extract(model, nodes, loose_ends(nodes));
  settle_inputs(*excerpt.graph, nodes, recall);
  if (weights == Weights::AsInputs) turn_weights_into_inputs(*excerpt.graph);
  declare_outputs(*excerpt.graph);
  anonymize(excerpt);
  return excerpt;
}

Nodes ancestors_of(const ir::Value& value) {
  std::unordered_set<const ir::Node*> needed{value.producer()};
  Nodes ancestors;
  for (const ir::Node* node = value.producer(); node; node = node->previous()) {
    if (!needed.contains(node)) continue;
    ancestors.push_back(node);
    for (const ir::Value* operand : operands_of(*node)) needed.insert(operand->producer());
  }
  std::reverse(ancestors.begin(), ancestors.end());
  return ancestors;
}

}  // namespace onnxvet::commands
