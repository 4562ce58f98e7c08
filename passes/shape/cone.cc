#include "passes/shape/cone.h"

#include <algorithm>

namespace onnxvet::passes::shape {
namespace {

constexpr size_t kLargestCone = 40;

template <class T>
bool has(const std::vector<const T*>& items, const T* item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

}  // namespace

std::vector<const Node*> cone_of(const Node& root, const Inputs& kept) {
  std::vector<const Node*> cone = {&root};
  const auto is_spare = [&](const Value* value) {
    if (!value) return true;
    return !value->is_output() && !has(kept, value) && value->uses().size() <= kLargestCone &&
           std::all_of(value->uses().begin(), value->uses().end(),
                       [&](const ir::Use& use) { return has<Node>(cone, use.node); });
  };
  for (size_t next = 0; next < cone.size() && cone.size() < kLargestCone; ++next) {
    for (const Value* input : cone[next]->inputs()) {
      const Node* producer = input ? input->producer() : nullptr;
      if (!producer || producer->is("Constant") || cone.size() == kLargestCone || has(cone, producer)) continue;
      if (std::all_of(producer->outputs().begin(), producer->outputs().end(), is_spare)) cone.push_back(producer);
    }
  }
  std::stable_sort(cone.begin(), cone.end(), [](const Node* a, const Node* b) {
    return &a->graph() == &b->graph() ? b->precedes(*a) : b->graph().contains(a->graph());
  });
  return cone;
}

std::vector<const Node*> nodes_removed_by(const Patch& patch) {
  Inputs kept;
  for (const Node& node : patch.draft()) kept.insert(kept.end(), node.inputs().begin(), node.inputs().end());
  for (const auto& [old, replacement] : patch.replacements()) kept.push_back(replacement);
  return cone_of(*patch.root(), kept);
}

int64_t nodes_saved_by(const Patch& patch) {
  auto added = static_cast<int64_t>(patch.draft().size());
  for (const auto& [old, replacement] : patch.replacements()) {
    // A graph output may need an Identity to keep its name.
    if (old->is_output() && &replacement->graph() != &patch.draft()) ++added;
  }
  return std::ssize(nodes_removed_by(patch)) - added;
}

}  // namespace onnxvet::passes::shape
