#include "passes/engine/plan.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace onnxvet::passes {
namespace {

// Two outputs that are one small constant get a copy each; a large one is shared through an Identity.
constexpr size_t kLargestCopiedConstant = 1024;

// Each read by the node and by those in its subgraphs.
template <class Visit>
void for_each_read(const Node& node, Visit visit) {
  const auto visit_inputs = [&](const Node& reader) {
    for (Value* value : reader.inputs()) {
      if (value) visit(value);
    }
  };
  visit_inputs(node);
  for (const ir::Subgraph& body : node.subgraphs()) ir::for_each_node(*body.graph, visit_inputs);
}

int depth_of(const ir::Graph& graph) { return graph.parent() ? 1 + depth_of(graph.parent()->graph()) : 0; }

void sort_topologically(std::vector<const Node*>& nodes) {
  std::sort(nodes.begin(), nodes.end(), [](const Node* a, const Node* b) {
    return &a->graph() == &b->graph() ? a->precedes(*b) : depth_of(a->graph()) < depth_of(b->graph());
  });
}

class Planner {
 public:
  explicit Planner(Patch& patch) : patch_(patch), graph_(patch.graph()), draft_(patch.draft()) {}

  Plan make() && {
    settle_replacements();
    if (plan_.obstacle.empty()) prune_draft();
    if (plan_.obstacle.empty()) find_removed();
    if (plan_.obstacle.empty()) find_place();
    return std::move(plan_);
  }

 private:
  bool is_new(const Value& value) const { return draft_.contains(value.graph()); }

  void settle_replacements() {
    for (auto [old, replacement] : patch_.replacements()) {
      if (&old->graph() != &graph_) plan_.obstacle = "the value belongs to another graph";
      const bool moves_output = old->is_output() && old->producer();
      if (!moves_output && old->uses().empty()) {
        if (old->producer()) doomed_.push_back(old->producer());
        continue;
      }
      if (!replaced_.insert(old).second) continue;
      plan_.replacements.push_back({old, moves_output ? bearer_of_name(*old, replacement) : replacement});
    }
    for (const auto& [old, replacement] : plan_.replacements) {
      if (replaced_.contains(replacement)) plan_.obstacle = "a replacement is itself replaced";
    }
  }

  // A graph output keeps its name, so its replacement must be free to take it.
  Value* bearer_of_name(const Value& output, Value* replacement) {
    const bool renamable = is_new(*replacement) ||
                           (replacement->producer() && &replacement->graph() == &graph_ && !replacement->is_output());
    if (renamable && renamed_.insert(replacement).second) return replacement;
    const ir::Tensor* tensor = replacement->constant();
    const bool only_copy =
        !is_new(*replacement) && !replacement->is_output() && replacement->sole_user() == output.producer();
    Value* bearer = nullptr;
    if (tensor && (only_copy || tensor->bytes().size() <= kLargestCopiedConstant)) {
      bearer = draft_.add_initializer({}, *tensor);
    } else {
      if (output.produced_by("Identity")) plan_.obstacle = "a graph output needs a node of its own";
      bearer = draft_.add_node("Identity", {&replacement, 1}).add_output({});
    }
    bearer->facts = replacement->facts;
    return bearer;
  }

  // Goes backward from the replacements, and drops the new nodes and constants that none of them needs.
  void prune_draft() {
    const auto need = [&](Value* value) {
      if (needed_.insert(value).second && !is_new(*value)) reads_.push_back(value);
    };
    for (const auto& [old, replacement] : plan_.replacements) need(replacement);
    for (Node* node = draft_.last(); node != nullptr;) {
      Node* previous = node->previous();
      const auto outputs = node->outputs();
      if (std::any_of(outputs.begin(), outputs.end(), [&](const Value* value) { return needed_.contains(value); })) {
        for_each_read(*node, need);
      } else {
        draft_.erase(*node);
      }
      node = previous;
    }
    for (Value* value : draft_.initializers()) {
      if (!needed_.contains(value)) draft_.remove_initializer(value);
    }
  }

  bool will_be_used(const Value* value) const {
    if (!value) return false;
    if (needed_.contains(value)) return true;
    if (replaced_.contains(value)) return false;
    const auto lost = lost_uses_.find(value);
    return value->is_output() || value->uses().size() > (lost == lost_uses_.end() ? 0 : lost->second);
  }

  // Counts references, without touching the graph: a node goes if none of its outputs will be used, its inputs then
  // lose a reader each, and their producers are looked at in turn.
  void find_removed() {
    doomed_.insert(doomed_.end(), patch_.explicit_removals().begin(), patch_.explicit_removals().end());
    for (const auto& [old, replacement] : plan_.replacements) {
      if (old->producer()) doomed_.push_back(old->producer());
    }
    while (!doomed_.empty()) {
      const Node* node = doomed_.back();
      doomed_.pop_back();
      const auto outputs = node->outputs();
      if (!node->alive() ||
          std::any_of(outputs.begin(), outputs.end(), [&](const Value* value) { return will_be_used(value); }))
        continue;
      if (!removed_.insert(node).second) continue;
      plan_.removed.push_back(node);
      for_each_read(*node, [&](const Value* value) {
        if (!value->producer() || !value->graph().contains(node->graph())) return;
        ++lost_uses_[value];
        if (!will_be_used(value)) doomed_.push_back(value->producer());
      });
    }
    sort_topologically(plan_.removed);
    if (plan_.replacements.empty() && plan_.removed.empty() && patch_.dropped_initializers().empty()) {
      plan_.obstacle = "it would change nothing";
    }
  }

  // The new nodes go in front of the first reader of what they replace, and no later than the root if they replace it.
  // What they read may come later than that, here or in an outer graph, and must then move up.
  void find_place() {
    Node*& before = plan_.before;
    const auto no_later_than = [&](Node* node) {
      if (node && (!before || node->precedes(*before))) before = node;
    };
    for (const auto& [old, replacement] : plan_.replacements) {
      if (old->producer() == patch_.root()) no_later_than(old->producer());
      for (const ir::Use& use : old->uses()) no_later_than(graph_.holder_of(use.node));
    }
    for (const Value* value : reads_) {
      if (!value->graph().contains(graph_)) plan_.obstacle = "it reads a value that is out of scope";
    }
    if (before) before = hoist(graph_, before);
    for (Node* holder = graph_.parent(); holder; holder = holder->graph().parent()) {
      if (hoist(holder->graph(), holder) != holder) plan_.obstacle = "it would make a cycle";
    }
  }

  // Plans to move what the patch reads from `graph` in front of `place`, or of the node returned if `place` is one of
  // them.
  Node* hoist(const ir::Graph& graph, Node* place) {
    std::unordered_set<const Node*> seen;
    std::vector<Node*> late;
    const auto require = [&](const Value* value) {
      Node* producer = value->producer();
      if (producer && &value->graph() == &graph && !producer->precedes(*place) && seen.insert(producer).second)
        late.push_back(producer);
    };
    for (const Value* value : reads_) require(value);
    for (size_t i = 0; i < late.size(); ++i) {
      for_each_read(*late[i], [&](const Value* value) {
        if (replaced_.contains(value)) plan_.obstacle = "it would make a cycle";
        require(value);
      });
    }
    if (late.empty()) return place;
    std::sort(late.begin(), late.end(), [](const Node* a, const Node* b) { return a->precedes(*b); });
    while (place && seen.contains(place)) place = place->next();
    plan_.hoists.push_back({std::move(late), place});
    return place;
  }

  Patch& patch_;
  ir::Graph& graph_;
  ir::Graph& draft_;
  Plan plan_;
  std::unordered_set<const Value*> replaced_;
  std::unordered_set<const Value*> renamed_;
  std::unordered_set<const Value*> needed_;  // by the draft, or as replacements
  std::vector<const Value*> reads_;          // those of them that are live
  std::unordered_map<const Value*, size_t> lost_uses_;
  std::vector<const Node*> doomed_;
  std::unordered_set<const Node*> removed_;
};

}  // namespace

Plan plan_patch(Patch& patch) { return Planner(patch).make(); }

}  // namespace onnxvet::passes
