#include <algorithm>
#include <unordered_set>

#include "ir/graph.h"

namespace onnxvet::ir {

Node* Value::sole_user() const {
  if (is_output() || uses_.empty()) return nullptr;
  Node* user = uses_.front().node;
  const bool alone = std::all_of(uses_.begin(), uses_.end(), [&](const Use& use) { return use.node == user; });
  return alone && &user->graph() == graph_ ? user : nullptr;
}

Node* Value::produced_by(std::string_view op) const { return producer_ && producer_->is(op) ? producer_ : nullptr; }

const Tensor* Value::constant() const {
  if (initializer_) return is_input_ ? nullptr : &*initializer_;
  return produced_by("Constant") ? producer_->attribute<Tensor>("value") : nullptr;
}

std::optional<int64_t> Value::rank() const {
  if (!facts.shape) return std::nullopt;
  return static_cast<int64_t>(facts.shape->size());
}

Node::Node() = default;
Node::~Node() = default;

std::string Node::qualified_op() const { return domain.empty() ? op : domain + "." + op; }

std::string Node::label() const {
  if (!origins.empty()) return *origins.front();
  if (!name.empty()) return name;
  const auto named = std::find_if(outputs_.begin(), outputs_.end(), [](const Value* value) { return value; });
  return named == outputs_.end() ? op : op + ":" + (*named)->name;
}

const Attribute* Node::find_attribute(std::string_view attribute) const {
  for (const Attribute& candidate : attributes) {
    if (candidate.name == attribute) return &candidate;
  }
  return nullptr;
}

int64_t Node::int_or(std::string_view attribute, int64_t fallback) const {
  const auto* found = this->attribute<int64_t>(attribute);
  return found ? *found : fallback;
}

float Node::float_or(std::string_view attribute, float fallback) const {
  const auto* found = this->attribute<float>(attribute);
  return found ? *found : fallback;
}

std::string Node::string_or(std::string_view attribute, std::string_view fallback) const {
  const auto* found = this->attribute<std::string>(attribute);
  return found ? *found : std::string(fallback);
}

Ints Node::ints_or(std::string_view attribute, Ints fallback) const {
  if (const auto* found = this->attribute<Ints>(attribute)) return *found;
  return fallback;
}

std::optional<Ints> Node::ints_from(std::string_view attribute, size_t input_index) const {
  if (const Attribute* found = find_attribute(attribute)) {
    const auto* list = std::get_if<Ints>(&found->value);
    return list ? std::optional(*list) : std::nullopt;
  }
  if (!input(input_index)) return Ints{};
  const Tensor* tensor = constant_input(input_index);
  return tensor && is_integer(tensor->dtype()) ? std::optional(tensor->ints()) : std::nullopt;
}

Graph* Node::subgraph(std::string_view attribute) const {
  for (const Subgraph& candidate : subgraphs_) {
    if (candidate.attribute == attribute) return candidate.graph.get();
  }
  return nullptr;
}

std::vector<Value*> Node::captures() const {
  std::vector<Value*> captured;
  if (subgraphs_.empty()) return captured;
  std::unordered_set<const Value*> seen;
  for (const Subgraph& body : subgraphs_) {
    for_each_node(*body.graph, [&](const Node& inner) {
      for (Value* value : inner.inputs()) {
        if (value && !body.graph->contains(value->graph()) && seen.insert(value).second) captured.push_back(value);
      }
    });
  }
  return captured;
}

void Node::link_input(size_t index) {
  Value* value = inputs_[index];
  if (!value || !alive_ || graph_->mode_ == Graph::Mode::Draft) return;
  use_slots_[index] = static_cast<uint32_t>(value->uses_.size());
  value->uses_.push_back({this, static_cast<uint32_t>(index)});
}

void Node::unlink_input(size_t index) {
  Value* value = inputs_[index];
  if (!value || !alive_ || graph_->mode_ == Graph::Mode::Draft) return;
  const uint32_t slot = use_slots_[index];
  const Use moved = value->uses_.back();
  value->uses_[slot] = moved;
  moved.node->use_slots_[moved.index] = slot;
  value->uses_.pop_back();
}

void Node::set_input(size_t index, Value* value) {
  if (index >= inputs_.size()) {
    inputs_.resize(index + 1);
    use_slots_.resize(index + 1);
  }
  unlink_input(index);
  inputs_[index] = value;
  link_input(index);
}

void Node::set_inputs(std::span<Value* const> values) {
  std::vector<Value*> fresh(values.begin(), values.end());  // `values` may be our own inputs
  for (size_t i = 0; i < inputs_.size(); ++i) unlink_input(i);
  inputs_ = std::move(fresh);
  use_slots_.resize(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) link_input(i);
}

Value* Node::add_output(std::string value_name) {
  Value* value = graph_->add_value(std::move(value_name));
  value->producer_ = this;
  value->index_ = static_cast<uint32_t>(outputs_.size());
  outputs_.push_back(value);
  return value;
}

void Node::add_omitted_output() { outputs_.push_back(nullptr); }

void Node::omit_output(size_t index) {
  if (index < outputs_.size()) outputs_[index] = nullptr;
  while (!outputs_.empty() && !outputs_.back()) outputs_.pop_back();
}

void Node::set_attribute(std::string_view attribute, AttributeValue value) {
  for (Attribute& candidate : attributes) {
    if (candidate.name != attribute) continue;
    candidate.value = std::move(value);
    return;
  }
  attributes.push_back({std::string(attribute), std::move(value)});
}

void Node::remove_attribute(std::string_view attribute) {
  std::erase_if(attributes, [&](const Attribute& candidate) { return candidate.name == attribute; });
}

Graph& Node::add_subgraph(std::string attribute, bool in_list, std::string attribute_extra) {
  subgraphs_.push_back(
      {std::move(attribute), std::make_unique<Graph>(graph_->mode_, this), in_list, std::move(attribute_extra)});
  return *subgraphs_.back().graph;
}

}  // namespace onnxvet::ir
