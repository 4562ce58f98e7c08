// Operators that broadcast, index or move data.

#include <algorithm>

#include "support/text.h"
#include "validate/target/rows/rows.h"

namespace onnxvet::validate {
namespace {

constexpr int64_t kMostAxes = 8;

Condition broadcasts_over_too_many_axes(const Site& site) {
  const ir::Shape* output = site.output_shape();
  if (!output || std::cmp_less_equal(output->size(), kMostAxes)) return false;
  for (const ir::Value* input : site.node.inputs()) {
    if (input && input->shape() && *input->shape() != *output) return true;
  }
  return false;
}

Condition moves_too_many_axes(const Site& site) {
  return site.output_shape() ? std::max<int64_t>(site.rank(), std::ssize(*site.output_shape())) > kMostAxes
                             : site.rank() > kMostAxes;
}

Condition reduces_unsupported_type(const Site& site) {
  const ir::DType type = site.dtype();
  if (site.node.string_or("reduction", "none") == "none" || type == ir::DType::Undefined) return false;
  return type != ir::DType::Float32 && type != ir::DType::Float16;
}

Condition batch_axes_differ(const Site& site) {
  const int64_t count = std::min({site.node.int_or("batch_dims", 0), site.rank(0), site.rank(1)});
  for (int64_t i = 0; i < count; ++i) {
    if (ir::provably_different((*site.shape(0))[i], (*site.shape(1))[i])) return true;
  }
  return false;
}

Condition condition_is_empty(const Site& site) { return is_empty(site.node.input(1)); }

}  // namespace

void add_tensor_rows(Rows& rows) {
  rows.push_back({"broadcast-rank",
                  "Add Sub Mul Div Pow Mod And Or Xor Equal Greater GreaterOrEqual Less LessOrEqual PRelu Max Min Sum "
                  "Where",
                  broadcasts_over_too_many_axes, "The kernel broadcasts over at most 8 axes", "TArray size",
                  "Expand the operands in a lower rank, or merge neighbouring axes with Reshape."});
  rows.push_back({"kernel-rank", "Expand GatherElements GatherND Pad ScatterElements Slice Tile TopK Transpose",
                  moves_too_many_axes, "The kernel indexes at most 8 axes", "TArray size",
                  "Merge neighbouring axes with Reshape around the node."});
  rows.push_back({"scatternd-reduction-type", "ScatterND", reduces_unsupported_type,
                  "The kernel has reductions for float and float16 only", "not implemented for ScatterND operator",
                  "Write it as ScatterElements."});
  rows.push_back({"gathernd-batch", "GatherND", batch_axes_differ,
                  "The CUDA provider needs equal batch axes in data and indices, as ONNX does; only the CPU provider "
                  "lets them differ",
                  "Batch dimensions differ at index", "Expand the data to the batch axes of the indices."});
  rows.push_back({"compress-empty", "Compress", condition_is_empty,
                  "The provider reads the last element of the condition, and an empty one has none",
                  "CUDA failure 1: invalid argument", "Write it as NonZero and Gather."});
}

}  // namespace onnxvet::validate
