#include "passes/engine/apply.h"

#include <algorithm>

namespace onnxvet::passes {
namespace {

// A long chain that merges into one node must not make each merge cost more than the last.
constexpr size_t kMostOrigins = 16;

void add_origins(const std::vector<ir::Origin>& from, std::vector<ir::Origin>& to) {
  for (const ir::Origin& origin : from) {
    if (to.size() < kMostOrigins && std::find(to.begin(), to.end(), origin) == to.end()) to.push_back(origin);
  }
}

// The node that `fresh` is a new form of: Conv for FusedConv, say.
const Node* predecessor_of(const Node& fresh, const Patch& patch, const Plan& plan) {
  if (patch.root() && patch.root()->op == fresh.op) return patch.root();
  const size_t nearest = std::min(plan.removed.size(), kMostOrigins);
  for (const Node* old : std::span(plan.removed).last(nearest)) {
    if (fresh.op == old->op || fresh.op == "Fused" + old->op) return old;
  }
  return patch.root();
}

void mark_stale(Node* node) {
  for (; node; node = node->graph().parent()) node->stale = true;
}

void drop_if_unused(Value* value) {
  if (value && value->initializer() && !value->is_used() && !value->is_input())
    value->graph().remove_initializer(value);
}

void hand_over(Value& old, Value& replacement, bool takes_name) {
  if (old.is_output() && old.producer()) {
    old.graph().redirect_outputs(&old, &replacement);
    takes_name = true;
  }
  if (takes_name) {
    std::swap(old.name, replacement.name);
    std::swap(old.declared, replacement.declared);
  }
}

void erase_nodes(const std::vector<const Node*>& nodes) {
  for (auto place = nodes.rbegin(); place != nodes.rend(); ++place) {
    Node& node = const_cast<Node&>(**place);
    const std::vector<Value*> captured = node.captures();
    node.graph().erase(node);
    for (Value* value : node.inputs()) drop_if_unused(value);
    for (Value* value : captured) drop_if_unused(value);
  }
}

void name_nodes(Patch& patch, const Plan& plan, Names& names) {
  for (const Node* node : plan.removed) names.nodes.release(node->name);
  ir::for_each_node(patch.draft(), [&](Node& node) {
    const Node* predecessor = node.name.empty() ? predecessor_of(node, patch, plan) : &node;
    if (predecessor && !predecessor->name.empty()) node.name = names.nodes.take(predecessor->name);
  });
}

}  // namespace

void mark_readers_stale(const Value& value) {
  for (const ir::Use& use : value.uses()) mark_stale(use.node);
  if (value.is_output()) mark_stale(value.graph().parent());
}

std::vector<ir::Origin> origins_of(const Patch& patch, const Plan& plan) {
  std::vector<ir::Origin> origins;
  const size_t nearest = std::min(plan.removed.size(), kMostOrigins - 1);
  for (const Node* node : std::span(plan.removed).last(nearest)) {
    if (!node->origins.empty() && !node->is("Constant")) add_origins({node->origins.front()}, origins);
  }
  if (patch.root()) add_origins(patch.root()->origins, origins);
  for (const Node* node : std::span(plan.removed).last(nearest)) add_origins(node->origins, origins);
  return origins;
}

void label_draft(Patch& patch, const Plan& plan, Names& names) {
  const std::vector<ir::Origin> origins =
      patch.draft().size() > 0 ? origins_of(patch, plan) : std::vector<ir::Origin>();
  ir::for_each_node(patch.draft(), [&](Node& node) {
    if (!node.origins.empty()) return;
    const Node* predecessor = predecessor_of(node, patch, plan);
    if (predecessor && !predecessor->origins.empty()) node.origins.push_back(predecessor->origins.front());
    add_origins(origins, node.origins);
  });
  names.name_draft(patch.draft(), plan.replacements.empty() ? "value" : plan.replacements.front().old->name);
}

std::vector<Node*> apply_patch(Patch& patch, const Plan& plan, ir::Model& model, Names& names,
                               ir::Inference& inference) {
  ir::Graph& draft = patch.draft();
  name_nodes(patch, plan, names);
  for (const Plan::Hoist& hoist : plan.hoists) {
    for (Node* node : hoist.nodes) node->graph().move_before(*node, hoist.before);
  }
  for (const auto& [old, replacement] : plan.replacements) {
    const ir::Facts known = replacement->uses().empty() ? ir::Facts() : replacement->facts;
    inference.inherit(*old, *replacement);
    mark_readers_stale(*old);
    if (known.shape != replacement->facts.shape || known.elements != replacement->facts.elements)
      mark_readers_stale(*replacement);
    // A new value carries on the old one's name, so that the two models can be compared value by value.
    const bool is_new = &replacement->graph() == &draft && !replacement->is_output() && replacement->uses().empty();
    hand_over(*old, *replacement, is_new && old->producer());
    ir::Graph::redirect_uses(old, replacement);
  }
  std::vector<Node*> added;
  for (Node& node : draft) added.push_back(&node);
  ir::for_each_node(draft, [&](const Node& node) {
    if (node.domain == ir::kMicrosoftDomain && model.opset(node.domain) == 0) model.set_opset(node.domain, 1);
  });
  patch.graph().splice(draft, plan.before);
  erase_nodes(plan.removed);
  for (const auto& [old, replacement] : plan.replacements) {
    drop_if_unused(old);
    drop_if_unused(replacement);
  }
  for (Value* value : patch.dropped_initializers()) drop_if_unused(value);
  return added;
}

}  // namespace onnxvet::passes
