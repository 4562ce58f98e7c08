// Small integer tensors whose elements inference knows, as numbers or as expressions over sizes.
#include <algorithm>

#include "ir/ops/traits.h"
#include "passes/common/builders.h"
#include "passes/shape/cone.h"
#include "passes/shape/rules.h"
#include "passes/shape/size_builder.h"

namespace onnxvet::passes::shape {
namespace {

using ir::DType;

std::optional<ir::Tensor> known_tensor(const Value* value) {
  if (!value || !value->facts.elements || !value->shape()) return std::nullopt;
  const auto elements = ir::numbers(*value->facts.elements);
  const auto dims = elements ? ir::numbers(*value->shape()) : std::nullopt;
  if (!dims || ir::element_count(*dims) != std::ssize(*elements)) return std::nullopt;
  return ir::Tensor::from_ints(value->dtype(), *dims, *elements);
}

Rewrite fold_known(const Match& match) {
  const Node& node = match.root();
  const auto is_known = [](const Value* output) { return output && output->is_used() && known_tensor(output); };
  if (std::none_of(node.outputs().begin(), node.outputs().end(), is_known)) return decline("not fixed");
  const auto is_constant = [](const Value* input) { return !input || input->constant(); };
  if (std::all_of(node.inputs().begin(), node.inputs().end(), is_constant)) {
    return decline("its inputs are constant, so it is for folding");
  }
  Patch patch = match.patch();
  for (const Value* output : node.outputs()) {
    if (is_known(output)) patch.replace(output, patch.constant(*known_tensor(output)));
  }
  return patch;
}

// The only output, if it has elements and one of them is symbolic.
const Value* symbolic_output(const Node& node) {
  const Value* output = node.outputs().size() == 1 ? node.output() : nullptr;
  const bool is_symbolic = output && output->shape() && output->facts.elements && !ir::numbers(*output->facts.elements);
  return is_symbolic && output->is_used() ? output : nullptr;
}

Rewrite reuse_equal(const Match& match) {
  const Node& node = match.root();
  SizeIndex& index = SizeIndex::of(match.context());
  index.note(node);
  const Value* output = symbolic_output(node);
  if (!output) return decline("no sizes");
  if (output->is_output()) return decline("it is a graph output");
  const Dims& elements = *output->facts.elements;
  const Dim& size = *std::find_if_not(elements.begin(), elements.end(), std::mem_fn(&Dim::is_number));
  for (const Value* other : index.holding(size, node)) {
    if (other->dtype() == output->dtype() && *other->shape() == *output->shape() && other->facts.elements == elements) {
      return bypass_root(match, other);
    }
  }
  return decline("no earlier value is provably equal");
}

// One node for another is no gain by itself. But if it reads an earlier list, the later one may lose all its readers.
bool reads_earlier_list(const Patch& patch) {
  const Node& old = *patch.root();
  const Node* fresh = patch.draft().first();
  if (patch.draft().size() != 1 || !fresh->is("Gather") || old.output()->is_output()) return false;
  if (!ir::is_any(old, "Gather|Slice|Squeeze|Unsqueeze|Reshape") || !old.input(0)) return false;
  return fresh->input(0)->produced_by("Shape") && is_earlier(*fresh->input(0), *old.input(0));
}

// A computed tensor that loses its Shape may then be fused away.
bool moves_shape_to_input(const Patch& patch) {
  const auto measures_computed = [](const Node* node) {
    return ir::has_trait(*node, ir::Trait::ReadsShape) && node->input(0) && !node->input(0)->is_input();
  };
  for (const Node& node : patch.draft()) {
    if (measures_computed(&node)) return false;
  }
  const std::vector<const Node*> removed = nodes_removed_by(patch);
  return std::any_of(removed.begin(), removed.end(), measures_computed);
}

// Any chain that gives a list of sizes  ->  the fewest nodes that give the same symbolic elements
Rewrite rebuild(const Match& match) {
  const Value* output = symbolic_output(match.root());
  if (!output) return decline("no sizes");
  const DType dtype = output->dtype();
  if ((dtype != DType::Int64 && dtype != DType::Int32) || output->rank() > 1) return decline("it is no list of sizes");
  Patch patch = match.patch();
  SizeBuilder builder(match.context(), patch, {});
  const Dims& sizes = *output->facts.elements;
  const Value* built = output->rank() == 0 ? builder.scalar(sizes.front()) : builder.list(sizes);
  if (!built) return decline("no earlier value holds these sizes");
  if (dtype != DType::Int64) built = patch.add("Cast", {built}, {{"to", static_cast<int64_t>(dtype)}});
  patch.replace(output, built);
  const int64_t saved = nodes_saved_by(patch);
  if (saved > 0 || (saved == 0 && (reads_earlier_list(patch) || moves_shape_to_input(patch)))) return patch;
  return decline("it takes the fewest nodes already");
}

}  // namespace

void add_value_rules(Rules& rules) {
  rules.push_back({.name = "shape/known-value",
                   .summary = "Stores sizes, and what is computed from them, as constants where they are fixed",
                   .patterns = {"*(...)"},
                   .rewrite = fold_known});
  rules.push_back({.name = "shape/equal-value",
                   .summary = "Computes equal sizes once",
                   .patterns = {"*(...)"},
                   .rewrite = reuse_equal});
  rules.push_back({.name = "shape/rebuild",
                   .summary = "Computes a dynamic size, or a list of them, with the fewest nodes",
                   .patterns = {"*(...)"},
                   .rewrite = rebuild});
}

}  // namespace onnxvet::passes::shape
