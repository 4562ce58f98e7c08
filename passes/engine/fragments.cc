#include <algorithm>
#include <unordered_set>

#include "ir/copy.h"
#include "ir/ops/traits.h"
#include "passes/engine/driver.h"

namespace onnxvet::passes {

namespace {

// How far back the two sides are followed in search of values that both start from.
struct Reach {
  size_t nodes;
  bool through_shapes;
};
constexpr Reach kNear{8, true};
// A causal mask, which a kernel's flag replaces, is made from sizes in many steps.
constexpr Reach kToSizes{64, false};

std::vector<const Value*> boundary(const std::vector<const Node*>& nodes, const std::vector<const Value*>& outputs,
                                   Reach reach) {
  const std::unordered_set<const Node*> inside(nodes.begin(), nodes.end());
  std::vector<const Value*> reads = outputs;
  for (const Node* node : nodes) {
    if (reach.through_shapes || !ir::has_trait(*node, ir::Trait::ReadsShape))
      reads.insert(reads.end(), node->inputs().begin(), node->inputs().end());
  }
  std::erase_if(reads,
                [&](const Value* value) { return !value || value->constant() || inside.contains(value->producer()); });
  return reads;
}

// The latest node of `graph` that produces one of `values` that is not among `others`.
const Node* latest_unshared(const std::vector<const Value*>& values, const std::vector<const Value*>& others,
                            const ir::Graph& graph) {
  const Node* latest = nullptr;
  for (const Value* value : values) {
    const Node* producer = value->producer();
    if (!producer || &value->graph() != &graph || std::find(others.begin(), others.end(), value) != others.end())
      continue;
    if (!latest || latest->precedes(*producer)) latest = producer;
  }
  return latest;
}

struct Side {
  std::vector<const Node*> nodes;
  std::vector<const Value*> outputs;

  void add_in_order(const Node* node) {
    const auto is_later = [&](const Node* other) {
      return !other->graph().contains(node->graph()) || (&other->graph() == &node->graph() && node->precedes(*other));
    };
    nodes.insert(std::find_if(nodes.begin(), nodes.end(), is_later), node);
  }
};

// A patch may read past a node that stays, such as a Transpose with a second reader. Both sides must then start
// in front of that node, or their inputs would be unrelated.
// It keeps adding the latest producer that only one side reads to that side, and changes nothing if the two do not meet
// within reach. Returns whether they did.
bool find_common_start(Side& before, Side& after, const ir::Graph& graph, Reach reach) {
  Side wider_before = before;
  Side wider_after = after;
  for (size_t step = 0; step <= reach.nodes; ++step) {
    const auto old_reads = boundary(wider_before.nodes, before.outputs, reach);
    const auto new_reads = boundary(wider_after.nodes, after.outputs, reach);
    const Node* old_only = latest_unshared(old_reads, new_reads, graph);
    const Node* new_only = latest_unshared(new_reads, old_reads, graph);
    if (!old_only && !new_only) {
      before = std::move(wider_before);
      after = std::move(wider_after);
      return true;
    }
    if (!new_only || (old_only && new_only->precedes(*old_only))) {
      wider_before.add_in_order(old_only);
    } else {
      wider_after.add_in_order(new_only);
    }
  }
  return false;
}

}  // namespace

Fragments extract_fragments(const Proposal& proposal) {
  Side before{.nodes = proposal.removed};
  Side after;
  for (const auto& [old, replacement] : proposal.patch.replacements()) {
    if (!old->is_used()) continue;
    before.outputs.push_back(old);
    after.outputs.push_back(replacement);
  }
  for (const Node& node : proposal.patch.draft()) after.nodes.push_back(&node);
  if (!find_common_start(before, after, proposal.patch.graph(), kNear))
    find_common_start(before, after, proposal.patch.graph(), kToSizes);
  return {ir::extract(proposal.model, before.nodes, before.outputs),
          ir::extract(proposal.model, after.nodes, after.outputs)};
}

}  // namespace onnxvet::passes
