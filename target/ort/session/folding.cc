// The runtime folds a node whose inputs are all constant, and a Shape only if ONNX's inference gives every size. That
// inference is weaker than ours: it loses the sizes behind a Reshape to a computed shape, until the file's value_info
// claims them again.

#include <algorithm>
#include <unordered_set>

#include "ir/ops/randomness.h"
#include "ir/ops/traits.h"
#include "target/ort/kernels.h"
#include "target/ort/session/rewrites.h"

namespace onnxvet::target {
namespace {

using ir::Node;
using ir::Value;

// From here on, the sizes that a Shape reads are followed through arithmetic.
constexpr Version kFollowsSizes = {1, 24};

bool is_declared_fixed(const Value& value) {
  return value.declared && value.declared->shape &&
         std::ranges::all_of(*value.declared->shape, &ir::DeclaredDim::is_fixed);
}

// The inputs whose elements decide the output's sizes.
std::span<Value* const> size_parameters(const Node& node) {
  if (ir::is_any(node, "ConstantOfShape|Range")) return node.inputs();
  const bool has_some = ir::is_any(node, "Reshape|Expand|Slice|Tile|Resize|Upsample|Pad|TopK|Split|OneHot");
  return has_some && !node.inputs().empty() ? node.inputs().subspan(1) : std::span<Value* const>();
}

class Folder {
 public:
  explicit Folder(LoadedModel& loaded) : loaded_(loaded) {}

  bool fold(ir::Graph& graph) {
    bool changed = false;
    for (Node *node = graph.first(), *next = nullptr; node; node = next) {
      next = node->next();
      if (const ir::Graph* branch = taken_branch(*node)) {
        const std::vector<Node*> added = loaded_.inline_body(*node, *branch, {});
        if (!added.empty()) next = added.front();
        changed = true;
      } else if (folds(*node)) {
        LoadedModel::fold(*node);
        changed = true;
      } else {
        for (const ir::Subgraph& subgraph : node->subgraphs()) changed |= fold(*subgraph.graph);
        note_what_is_lost(*node);
      }
    }
    return changed;
  }

 private:
  static const ir::Graph* taken_branch(const Node& node) {
    const ir::Tensor* condition = node.is("If") ? node.constant_input(0) : nullptr;
    if (!condition || condition->count() != 1) return nullptr;
    return node.subgraph(condition->int_at(0) != 0 ? "then_branch" : "else_branch");
  }

  bool has_known_sizes(const Value& value) const {
    return is_declared_fixed(value) || (!sizes_lost_.contains(&value) && value.shape() && ir::numbers(*value.shape()));
  }

  bool folds(const Node& node) const {
    if (node.is("Shape")) return node.input(0) && (is_constant(node.input(0)) || has_known_sizes(*node.input(0)));
    if (!node.subgraphs().empty() || ir::is_random(node) || node.op == "DequantizeLinear") return false;
    const auto is_tensor = [](const Value* value) { return !value || value->facts.kind != ir::Kind::Sequence; };
    return std::ranges::all_of(node.inputs(), [](const Value* input) { return !input || is_constant(input); }) &&
           std::ranges::all_of(node.outputs(), is_tensor) &&
           find_kernel(Provider::Cpu, loaded_.release(), signature_of(loaded_.model(), node));
  }

  void note_what_is_lost(const Node& node) {
    const auto is_lost = [&](const Value* value) { return sizes_lost_.contains(value); };
    const auto is_unseen = [&](const Value* value) {
      return value && !is_constant(value) && !followed_.contains(value);
    };
    if (ir::has_trait(node, ir::Trait::ReadsShape)) {
      if (loaded_.release() >= kFollowsSizes && !is_lost(node.input(0))) followed_.insert(node.output());
      return;
    }
    if (ir::is_any(node, "Gather|Unsqueeze|Squeeze|Concat|Slice|Cast|Add|Sub|Mul|Div") &&
        std::ranges::none_of(node.inputs(), is_unseen)) {
      followed_.insert(node.output());
    }
    const bool takes_followed = ir::is_any(node, "Reshape|Expand|ConstantOfShape");
    const auto hides_sizes = [&](const Value* value) {
      return takes_followed ? is_unseen(value) : value && !is_constant(value);
    };
    if (!node.is("Loop") && std::ranges::none_of(node.inputs(), is_lost) &&
        std::ranges::none_of(size_parameters(node), hides_sizes)) {
      return;
    }
    for (const Value* output : node.outputs()) {
      if (output && !is_declared_fixed(*output)) sizes_lost_.insert(output);
    }
  }

  LoadedModel& loaded_;
  std::unordered_set<const Value*> sizes_lost_;
  std::unordered_set<const Value*> followed_;  // computed sizes whose elements its inference has
};

}  // namespace

bool fold_constants(LoadedModel& loaded) { return Folder(loaded).fold(loaded.graph()); }

}  // namespace onnxvet::target
