// A classifier reads one token of a transformer's result. Behind the last attention, no token sees another, so the
// others need not be computed there.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/fuse_ort/common.h"

namespace onnxvet::passes::fuse_ort {
namespace {

constexpr int64_t kTokenAxis = 1;

bool is_normalization_of_features(const Node& node) {
  if (ir::is_any(node, "LayerNormalization|RMSNormalization")) return ir::read_axis(node, -1) == 2;
  return ir::is_any(node, "com.microsoft.SkipLayerNormalization|com.microsoft.SkipSimplifiedLayerNormalization");
}

// Each token of its results depends on the same token of its computed inputs, and on no other.
bool treats_tokens_alike(const Node& node, const ir::Dim& tokens) {
  const bool is_product = node.is("MatMul") && !node.input(0)->constant() && node.input(1)->constant();
  if (!is_product && !ir::is_elementwise(node) && !is_normalization_of_features(node) &&
      !ir::is_any(node, "com.microsoft.BiasGelu|com.microsoft.FastGelu|com.microsoft.Gelu|com.microsoft.QuickGelu")) {
    return false;
  }
  const auto has_tokens = [&](const Value* value) {
    return value && value->rank() == 3 && (*value->shape())[kTokenAxis] == tokens;
  };
  return has_tokens(node.output()) && std::ranges::all_of(node.inputs(), [&](const Value* input) {
           const ir::Tensor* constant = input ? input->constant() : nullptr;
           return !input || (constant ? constant->rank() <= (is_product ? 2 : 1) : has_tokens(input));
         });
}

// The nodes that work for `pick` alone, the last one first.
std::vector<const Node*> nodes_serving(const Node& pick) {
  const ir::Dim& tokens = (*pick.input(0)->shape())[kTokenAxis];
  std::vector<const Node*> nodes{&pick};
  std::unordered_set<const Node*> taken{&pick};
  const auto is_read_only_by_those = [&](const Value* value) {
    return !value || (!value->is_output() &&
                      std::ranges::all_of(value->uses(), [&](const ir::Use& use) { return taken.contains(use.node); }));
  };
  // A node is met again through each of its readers, and taken after the last.
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* input : nodes[i]->inputs()) {
      const Node* node = input && !input->constant() ? input->producer() : nullptr;
      if (!node || &node->graph() != &pick.graph() || taken.contains(node)) continue;
      if (!std::ranges::all_of(node->outputs(), is_read_only_by_those) || !treats_tokens_alike(*node, tokens)) continue;
      taken.insert(nodes.emplace_back(node));
    }
  }
  nodes.erase(nodes.begin());
  return nodes;
}

Rewrite pick_early(const Match& m) {
  const ir::Tensor& index = m.tensor("index");
  if (m.value("x")->rank() != 3 || ir::read_axis(m.root(), 0) != kTokenAxis || index.count() != 1 || index.rank() > 1)
    return decline("it picks no single token");
  const std::vector<const Node*> nodes = nodes_serving(m.root());
  if (std::ranges::none_of(nodes, [](const Node* node) { return node->is("MatMul"); }))
    return decline("no product works for it alone");

  Patch patch = m.patch();
  std::unordered_map<const Value*, const Value*> picked;
  const auto token_of = [&](const Value* value) {
    if (!value || value->constant()) return value;
    const Value*& token = picked[value];
    if (!token) token = patch.add("Gather", {value, patch.ints(index.ints())}, {{"axis", kTokenAxis}});
    return token;
  };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    Inputs inputs;
    std::ranges::transform((*node)->inputs(), std::back_inserter(inputs), token_of);
    const Node& copy = patch.add_like(**node, inputs);
    for (const Value* output : (*node)->outputs()) {
      if (output) picked[output] = copy.output(output->index());
    }
  }
  const Value* token = picked.at(m.value("x"));
  return patch.replace(m.root().output(),
                       index.rank() == 0 ? patch.add_with_axes("Squeeze", token, {kTokenAxis}) : token);
}

}  // namespace

void add_picked_token_rules(Rules& rules) {
  add_rule(rules, "fuse-ort/picked-token", "Compute a transformer's last layers only for the token that is read",
           {"Gather(x, #index)"}, pick_early);
  // It waits for the rules that follow the residual stream.
  rules.back().phase = Phase::Half;
  rules.back().on_by_default = false;
}

}  // namespace onnxvet::passes::fuse_ort
