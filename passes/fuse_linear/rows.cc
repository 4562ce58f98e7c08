// Batched MatMuls with a bias become Gemms on a matrix of rows, where the Reshapes for that cost less than they save.
#include <algorithm>
#include <unordered_map>

#include "ir/ops/axes.h"
#include "ir/ops/traits.h"
#include "passes/common/broadcasting.h"
#include "passes/common/dense.h"
#include "passes/fuse_linear/rules.h"

namespace onnxvet::passes::fuse_linear {
namespace {

using ir::Ints;

// Three layers with a spelled-out Gelu between them fit. Longer stacks are taken piece by piece.
constexpr size_t kLargestStack = 32;

// The MatMul of MatMul(x, weight) + bias.
const Node* layer_product(const Node& add) {
  if (!add.is("Add") || add.inputs().size() != 2) return nullptr;
  const size_t side = add.constant_input(1) ? 0 : 1;
  const ir::Tensor* bias = add.constant_input(1 - side);
  const Node* product = bias && add.input(side) ? add.input(side)->produced_by("MatMul") : nullptr;
  if (!product || product->output()->sole_user() != &add) return nullptr;
  const auto dense = read_dense(*product);
  return dense && !product->constant_input(0) && bias->dims() == Ints{dense->outputs} ? product : nullptr;
}

// Whether it treats all rows alike, however they are arranged. Its operands are constant vectors or of its own shape.
bool is_row_wise(const Node& node) {
  if (!ir::is_any(node,
                  "Add|Sub|Mul|Div|Pow|Relu|LeakyRelu|Elu|Selu|Clip|Gelu|Erf|Tanh|Sigmoid|HardSigmoid|HardSwish|"
                  "Softplus|Mish|Sin") ||
      !node.output() || !node.output()->shape()) {
    return false;
  }
  return std::all_of(node.inputs().begin(), node.inputs().end(), [&](const Value* input) {
    return !input || (input->constant() ? input->constant()->rank() <= 1 : same_shape(*input, *node.output()));
  });
}

// Layers and row-wise nodes that compute one value from `source` alone, and nothing that is read elsewhere.
struct Stack {
  std::vector<const Node*> nodes;  // last first; a layer is listed by its Add
  const Value* source;
  int64_t saved;  // nodes, not counting the Reshape of the result
};

// The Reshape of `source` into rows is one more node, unless it replaces or undoes one.
int64_t cost_of_rows(const Value& source, bool has_other_readers) {
  const Node* view = source.producer();
  if (!view || !ir::has_trait(*view, ir::Trait::View)) return 1;
  const bool undoes = ir::input_rank(*view) == 2 && view->input(0)->shape()->back() == source.shape()->back();
  return (undoes ? 0 : 1) - (has_other_readers ? 0 : 1);
}

// The stack that ends in `last` and saves the most.
std::optional<Stack> find_stack(const Node& last) {
  std::unordered_map<const Value*, size_t> open{{last.output(), last.output()->uses().size()}};  // reads by the stack
  std::vector<const Node*> nodes;
  std::optional<Stack> best;
  int64_t layers = 0;
  while (nodes.size() < kLargestStack && !open.empty()) {
    const Node* node = nullptr;
    for (const auto& [value, reads] : open) {
      const Node* producer = &value->graph() == &last.graph() ? value->producer() : nullptr;
      if (producer && (!node || node->precedes(*producer))) node = producer;
    }
    const Value* result = node ? node->output() : nullptr;
    if (!open.contains(result) || (node != &last && (result->is_output() || open[result] != result->uses().size())))
      break;
    const Node* product = layer_product(*node);
    if (!product && !is_row_wise(*node)) break;
    open.erase(result);
    nodes.push_back(node);
    layers += product ? 1 : 0;
    for (const Value* input : (product ? product : node)->inputs()) {
      if (input && !input->constant()) ++open[input];
    }
    if (open.size() != 1) continue;
    const auto [source, reads] = *open.begin();
    if (source->rank().value_or(0) < 3 || source->shape()->back().number().value_or(0) < 1) continue;
    const int64_t saved = layers - cost_of_rows(*source, source->is_output() || reads != source->uses().size());
    if (!best || saved > best->saved) best = Stack{nodes, source, saved};
  }
  return best;
}

const Value* add_on_rows(Patch& patch, const Stack& stack) {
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
  const auto stack = find_stack(last);
  if (!stack || stack->saved <= (&last == &m.root() ? 1 : 0)) return decline("the Reshapes would cost what Gemm saves");
  const auto target = absolute_target(*result);
  if (!target) return decline("the shape of the result is not constant");
  Patch patch = m.patch();
  return patch.replace(result, patch.add("Reshape", {add_on_rows(patch, *stack), patch.ints(*target)}));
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
