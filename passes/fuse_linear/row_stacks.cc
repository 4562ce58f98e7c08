#include "passes/fuse_linear/row_stacks.h"

#include <algorithm>
#include <unordered_map>

#include "ir/ops/traits.h"
#include "passes/common/broadcasting.h"
#include "passes/common/dense.h"

namespace onnxvet::passes::fuse_linear {
namespace {

// Three layers with a spelled-out Gelu between them fit. Longer stacks are taken piece by piece.
constexpr size_t kLargestStack = 32;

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

// The computed values that the nodes taken so far read and do not make, each with the number of those reads.
using Frontier = std::unordered_map<const Value*, size_t>;

bool is_needed_elsewhere(const Value& value, size_t reads) { return value.is_output() || reads != value.uses().size(); }

// The latest producer of the frontier, if nothing but the stack needs its result. All readers of that result come
// later, so any that has not been taken by now lies outside.
const Node* next_node(const Frontier& frontier, const ir::Graph& graph) {
  const Node* latest = nullptr;
  for (const auto& [value, reads] : frontier) {
    const Node* producer = &value->graph() == &graph ? value->producer() : nullptr;
    if (producer && (!latest || latest->precedes(*producer))) latest = producer;
  }
  const auto result = latest ? frontier.find(latest->output()) : frontier.end();
  return result != frontier.end() && !is_needed_elsewhere(*result->first, result->second) ? latest : nullptr;
}

bool is_batch_of_rows(const Value& value) {
  return value.rank().value_or(0) >= 3 && value.shape()->back().number().value_or(0) >= 1;
}

}  // namespace

const Node* layer_product(const Node& add) {
  if (!add.is("Add") || add.inputs().size() != 2) return nullptr;
  const size_t side = add.constant_input(1) ? 0 : 1;
  const ir::Tensor* bias = add.constant_input(1 - side);
  const Node* product = bias && add.input(side) ? add.input(side)->produced_by("MatMul") : nullptr;
  if (!product || product->output()->sole_user() != &add) return nullptr;
  const auto dense = read_dense(*product);
  return dense && !product->constant_input(0) && bias->dims() == ir::Ints{dense->outputs} ? product : nullptr;
}

// Takes in nodes from `last` backward. Wherever the frontier narrows to one value, the nodes so far are a stack.
std::vector<RowStack> stacks_ending_in(const Node& last) {
  std::vector<RowStack> stacks;
  std::vector<const Node*> nodes;
  int64_t layers = 0;
  Frontier frontier;
  for (const Node* node = &last; node && nodes.size() < kLargestStack; node = next_node(frontier, last.graph())) {
    const Node* product = layer_product(*node);
    if (!product && !is_row_wise(*node)) break;
    nodes.push_back(node);
    if (product) ++layers;
    frontier.erase(node->output());
    for (const Value* input : (product ? product : node)->inputs()) {
      if (input && !input->constant()) ++frontier[input];
    }
    if (frontier.size() != 1) continue;
    const auto [source, reads] = *frontier.begin();
    if (is_batch_of_rows(*source)) stacks.push_back({nodes, layers, source, is_needed_elsewhere(*source, reads)});
  }
  return stacks;
}

}  // namespace onnxvet::passes::fuse_linear
