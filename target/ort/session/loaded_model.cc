#include "target/ort/session/loaded_model.h"

#include <algorithm>

#include "ir/copy.h"
#include "ir/schema/schema.h"

namespace onnxvet::target {
namespace {

std::optional<ir::Tensor> tensor_of(const ir::Value& value) {
  if (value.constant()) return *value.constant();
  const std::optional<ir::Ints> dims = value.shape() ? ir::numbers(*value.shape()) : std::nullopt;
  const std::optional<ir::Ints> elements = value.facts.elements ? ir::numbers(*value.facts.elements) : std::nullopt;
  if (!dims || !elements || !ir::is_numeric(value.dtype())) return std::nullopt;
  return ir::Tensor::from_ints(value.dtype(), *dims, *elements);
}

void erase_with_what_it_needed(ir::Node& last) {
  for (std::vector<ir::Node*> pending{&last}; !pending.empty();) {
    ir::Node& node = *pending.back();
    pending.pop_back();
    const auto is_used = [](const ir::Value* output) { return output && output->is_used(); };
    if (!node.alive() || std::ranges::any_of(node.outputs(), is_used)) continue;
    for (const ir::Value* input : node.inputs()) {
      if (input && input->producer() && &input->graph() == &node.graph()) pending.push_back(input->producer());
    }
    node.graph().erase(node);
  }
}

}  // namespace

bool is_constant(const ir::Value* value) { return value && !value->producer() && !value->is_input(); }

LoadedModel::LoadedModel(const ir::Model& given, Version release)
    : model_(ir::copy_model(given)), release_(release), inference_(model_) {
  ir::settle_old_initializers(model_);
  inference_.infer_model();
  ir::for_each_node(graph(), [](ir::Node& node) {
    if (node.is("Constant")) fold(node);
  });
}

void LoadedModel::replace(ir::Value* old, ir::Value* replacement) {
  ir::Graph::redirect_uses(old, replacement);
  ir::Graph& graph = old->graph();
  for (size_t i = 0; old->is_output() && i < graph.outputs().size(); ++i) {
    if (graph.outputs()[i] == old) graph.set_output(i, replacement);
  }
}

void LoadedModel::fold(ir::Node& node) {
  for (ir::Value* output : node.outputs()) {
    if (!output) continue;
    const std::optional<ir::Tensor> tensor = tensor_of(*output);
    ir::Value* constant =
        tensor ? node.graph().add_initializer(output->name, *tensor) : node.graph().add_value(output->name);
    constant->facts = output->facts;
    replace(output, constant);
  }
  erase_with_what_it_needed(node);
}

std::vector<ir::Node*> LoadedModel::inline_body(ir::Node& node, const ir::Graph& body,
                                                std::span<ir::Value* const> inputs) {
  ir::ValueMap map;
  for (size_t i = 0; i < body.inputs().size(); ++i) map[body.inputs()[i]] = i < inputs.size() ? inputs[i] : nullptr;
  ir::Graph draft(ir::Graph::Mode::Draft);
  ir::copy_body(body, draft, map);
  std::vector<ir::Node*> added;
  for (ir::Node& inner : draft) added.push_back(&inner);
  node.graph().splice(draft, &node);
  for (size_t i = 0; i < std::min(node.outputs().size(), body.outputs().size()); ++i) {
    ir::Value* result = map.contains(body.outputs()[i]) ? map[body.outputs()[i]] : body.outputs()[i];
    if (!node.output(i) || !result) continue;
    if (result->producer()) result->name = node.output(i)->name;
    replace(node.output(i), result);
  }
  node.graph().erase(node);
  return added;
}

std::vector<ir::Node*> LoadedModel::expand(ir::Node& node) {
  const std::optional<ir::Model> definition =
      node.domain.empty() ? ir::standard_definition(node, model_.opset()) : std::nullopt;
  if (!definition) return {};
  const auto origin = std::make_shared<const std::string>(node.label());
  const std::vector<ir::Value*> inputs(node.inputs().begin(), node.inputs().end());
  std::vector<ir::Node*> added = inline_body(node, *definition->graph, inputs);
  for (ir::Node* inner : added) {
    inner->origins = {origin};
    inference_.infer(*inner);
    if (inner->is("Constant")) fold(*inner);
  }
  std::erase_if(added, [](const ir::Node* inner) { return !inner->alive(); });
  return added;
}

ir::Node& LoadedModel::add(std::string op, const std::vector<ir::Value*>& inputs, ir::Node& before) {
  ir::Node& node = before.graph().add_node(std::move(op), inputs, &before);
  node.origins = {std::make_shared<const std::string>(before.label())};
  node.add_output(inputs.front()->name)->facts = {.kind = ir::Kind::Tensor, .dtype = inputs.front()->dtype()};
  return node;
}

}  // namespace onnxvet::target
