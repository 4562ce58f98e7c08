#include "passes/fold/budget.h"

#include <algorithm>
#include <unordered_map>

namespace onnxvet::passes::fold {
namespace {

// By default a file may grow by a twentieth of its weights, and by 8 KB at least. Tables of positions do not shrink
// with a model's width, so the first 4 MB may be as much as a quarter of the weights.
constexpr uint64_t kDefaultShare = 20;
constexpr uint64_t kTableShare = 4;
constexpr uint64_t kTableBytes = 4 << 20;
constexpr uint64_t kLeastDefault = 8 << 10;
constexpr uint64_t kLargestLimit = uint64_t{1} << 60;  // so that sums do not overflow

uint64_t default_limit(const ir::Model& model) {
  uint64_t weights = 0;
  ir::for_each_graph(*model.graph, [&](const ir::Graph& graph) {
    for (const ir::Value* value : graph.initializers()) weights += stored_bytes(*value->initializer());
    for (const ir::Node& node : graph) {
      if (const auto* tensor = node.attribute<ir::Tensor>("value")) weights += stored_bytes(*tensor);
    }
  });
  return std::max({kLeastDefault, std::min(weights / kTableShare, kTableBytes), weights / kDefaultShare});
}

// The node itself, and the constants that nothing else reads.
uint64_t bytes_freed_by(const ir::Node& node) {
  uint64_t freed = node.op.size() + node.name.size();
  std::unordered_map<const ir::Value*, size_t> reads;
  for (const ir::Value* input : node.inputs()) {
    if (!input) continue;
    freed += input->name.size();
    if (++reads[input] == input->uses().size() && !input->is_output()) freed += stored_bytes(*input->constant());
  }
  return freed;
}

}  // namespace

Budget& Budget::of(Context& context) {
  auto& budget = context.state<Budget>();
  if (!budget.limit_) {
    const auto given = context.settings().fold_growth_limit;
    budget.limit_ = budget.left_ = given ? std::min(*given, kLargestLimit) : default_limit(context.model());
  }
  return budget;
}

uint64_t Budget::room_for(const ir::Node& node) const { return left_ + bytes_freed_by(node); }

uint64_t stored_bytes(const ir::Tensor& tensor) {
  if (tensor.dtype() != ir::DType::String) return tensor.bytes().size();
  uint64_t bytes = 0;
  for (const std::string& element : tensor.strings()) bytes += element.size() + 2;  // its tag and length
  return bytes;
}

}  // namespace onnxvet::passes::fold
