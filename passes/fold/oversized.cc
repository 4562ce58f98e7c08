#include "passes/fold/oversized.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/copy.h"
#include "ir/ops/traits.h"
#include "passes/fold/budget.h"
#include "passes/fold/kernel.h"

namespace onnxvet::passes::fold {
namespace {

constexpr int kLongestChain = 16;
// For all the tensors that a run computes only to throw them away.
constexpr uint64_t kMostScratchBytes = uint64_t{256} << 20;

struct Oversized {
  std::unordered_set<const Node*> nodes;  // they depend on constants alone, but their outputs do not fit the budget
  std::unordered_set<const Node*> tried;
  uint64_t scratch_left = kMostScratchBytes;
};

// Computes values without storing them in the model.
class Scratch {
 public:
  explicit Scratch(Context& context) : context_(context), oversized_(context.state<Oversized>()) {}

  // Null if it cannot be computed.
  const ir::Tensor* tensor_of(const Value& value, int depth = 0) {
    if (value.constant()) return value.constant();
    if (!results_.contains(&value) && (!value.producer() || depth > kLongestChain || !run(*value.producer(), depth)))
      return nullptr;
    return &results_.at(&value);
  }

 private:
  bool run(const Node& node, int depth) {
    const uint64_t bytes = expected_bytes(node).value_or(UINT64_MAX);
    if (why_not_run(node) || bytes > oversized_.scratch_left) return false;
    oversized_.scratch_left -= bytes;
    ir::Graph graph;
    ir::ValueMap map;
    for (const Value* input : node.inputs()) {
      if (!input || map.contains(input)) continue;
      const ir::Tensor* tensor = tensor_of(*input, depth + 1);
      if (!tensor) return false;
      map[input] = graph.add_initializer(input->name, *tensor);
      map[input]->facts = input->facts;
    }
    const Node& copy = ir::copy_node(node, graph, map);
    Call call(copy, bytes);
    Outputs outputs = compute(call);
    if (outputs.empty() && context_.evaluator())
      outputs = context_.evaluator()->evaluate(context_.model(), copy).value_or(Outputs());
    if (outputs.size() != node.outputs().size()) return false;
    for (size_t i = 0; i < outputs.size(); ++i) results_[node.output(i)] = outputs[i];
    return true;
  }

  Context& context_;
  Oversized& oversized_;
  std::unordered_map<const Value*, ir::Tensor> results_;
};

}  // namespace

// Slice(Expand(constant))  ->  a constant, although the Expand is too large to store
// Nodes whose results do not fit the budget are only noted. When a reader's result fits again, the noted chain is
// computed in scratch memory, and just that result is stored.
Rewrite fold_through_oversized(const Match& match) {
  const Node& node = match.root();
  auto& oversized = match.context().state<Oversized>();
  bool reads_oversized = false;
  for (const Value* input : node.inputs()) {
    if (!input || input->constant()) continue;
    if (!oversized.nodes.contains(input->producer())) return decline("an input is not constant");
    reads_oversized = true;
  }
  if (const char* reason = why_not_run(node)) return decline(reason);
  const auto bytes = expected_bytes(node);
  if (!bytes || ir::has_trait(node, ir::Trait::ReadsShape))
    return decline("it gives sizes, or no tensor of known size");
  Budget& budget = Budget::of(match.context());
  if (*bytes > budget.left()) {
    oversized.nodes.insert(&node);
    return decline("its result is too large as well");
  }
  if (!reads_oversized) return decline("its inputs are stored, so it is for plain folding");
  if (!oversized.tried.insert(&node).second) return decline("it could not be computed");

  Scratch scratch(match.context());
  Patch patch = match.patch();
  uint64_t stored = 0;
  for (const Value* output : node.outputs()) {
    if (!output || !output->is_used()) continue;
    const ir::Tensor* result = scratch.tensor_of(*output);
    if (!result) return decline("it could not be computed");
    stored += stored_bytes(*result);
    patch.replace(output, patch.constant(*result));
  }
  if (stored > budget.left()) return decline("its result is too large as well");
  budget.spend(stored);
  return patch;
}

}  // namespace onnxvet::passes::fold
