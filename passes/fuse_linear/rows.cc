// Batched MatMuls with a bias become Gemms on a matrix of rows, where the Reshapes for that cost less than they save.
//
//   Relu(x @ w + b) @ v + c  ->  Reshape(Gemm(Relu(Gemm(Reshape(x, [-1, features]), w, b)), v, c))
//
// row_stacks.h finds the runs of nodes that could work on rows. This file prices them, and rewrites the best.
#include <algorithm>
#include <unordered_map>

#include "ir/ops/axes.h"
#include "ir/ops/traits.h"
#include "passes/fuse_linear/row_stacks.h"
#include "passes/fuse_linear/rules.h"

namespace onnxvet::passes::fuse_linear {
namespace {

using ir::Ints;

// The nodes that bringing the source into rows adds. It takes one Reshape, which merges with a view in front of it.
int64_t cost_of_entering(const RowStack& stack) {
  const Node* view = stack.source->producer();
  if (!view || !ir::has_trait(*view, ir::Trait::View)) return 1;
  const bool was_rows = ir::input_rank(*view) == 2 && view->input(0)->shape()->back() == stack.source->shape()->back();
  const int64_t added = was_rows ? 0 : 1;
  const int64_t removed = stack.source_is_needed_elsewhere ? 0 : 1;
  return added - removed;
}

// Each layer turns from two nodes into one. The result takes one Reshape, which is free where one follows already.
int64_t nodes_saved(const RowStack& stack, bool is_reshaped_anyway) {
  return stack.layers - cost_of_entering(stack) - (is_reshaped_anyway ? 0 : 1);
}

// The stack's result as a matrix.
const Value* add_on_rows(Patch& patch, const RowStack& stack) {
  const int64_t features = stack.source->shape()->back().number().value_or(0);
  std::unordered_map<const Value*, const Value*> rows{
      {stack.source, patch.add("Reshape", {stack.source, patch.ints({-1, features})})}};
  for (auto place = stack.nodes.rbegin(); place != stack.nodes.rend(); ++place) {
    const Node& node = **place;
    if (const Node* product = layer_product(node)) {
      const Value* bias = node.input(node.input(0) == product->output() ? 1 : 0);
      rows[node.output()] = patch.add("Gemm", {rows.at(product->input(0)), product->input(1), bias});
      continue;
    }
    Inputs inputs;
    for (const Value* input : node.inputs()) inputs.push_back(rows.contains(input) ? rows[input] : input);
    rows[node.output()] = patch.add_like(node, inputs).output();
  }
  return rows.at(stack.nodes.front()->output());
}

// A target for Reshape that gives the shape of `value` whatever the shape of its input.
std::optional<Ints> absolute_target(const Value& value) {
  if (!value.shape()) return std::nullopt;
  Ints target;
  for (const ir::Dim& size : *value.shape()) target.push_back(size.number().value_or(-1));
  if (ir::contains(target, 0) || std::count(target.begin(), target.end(), -1) > 1) return std::nullopt;
  return target;
}

Rewrite fuse_on_rows(const Match& m) {
  const Node& last = m.node("layer");
  const Value* result = m.root().output();
  if (!layer_product(last) || last.output()->rank().value_or(0) < 3) return decline("it is no batched layer");
  if (auto why = why_no_gemm(m, m.node("product"))) return decline(*why);
  const std::vector<RowStack> stacks = stacks_ending_in(last);
  const auto saving = [&](const RowStack& stack) { return nodes_saved(stack, m.root().is("Reshape")); };
  const auto best = std::ranges::max_element(stacks, {}, saving);
  if (best == stacks.end() || saving(*best) <= 0) return decline("the Reshapes would cost what Gemm saves");
  const auto target = absolute_target(*result);
  if (!target) return decline("the shape of the result is not constant");
  Patch patch = m.patch();
  return patch.replace(result, patch.add("Reshape", {add_on_rows(patch, *best), patch.ints(*target)}));
}

}  // namespace

void add_row_rules(Rules& rules) {
  const std::string layer = "layer:Add(product:MatMul(_, #w), #bias)";
  rules.push_back(
      {.name = "fuse-linear/batched-gemm",
       .summary = "Fuse batched MatMuls and Adds into Gemms, where that saves more nodes than it adds Reshapes",
       .phase = Phase::Fuse,
       .patterns = {layer, "Reshape(" + layer + ", _)"},
       .rewrite = fuse_on_rows,
       .computes = true});
}

}  // namespace onnxvet::passes::fuse_linear
