// Operators that index or move data.

#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

Condition reduces_unsupported_type(const Site& site) {
  const ir::DType type = site.dtype();
  if (site.node.string_or("reduction", "none") == "none" || type == ir::DType::Undefined) return false;
  return type != ir::DType::Float32 && type != ir::DType::Float16 &&
         may_have_elements(site.node.input(ir::Scatter::kUpdates));
}

Condition batch_axes_differ(const Site& site) {
  const int64_t count = std::min({site.node.int_or("batch_dims", 0), site.rank(0), site.rank(1)});
  for (int64_t i = 0; i < count; ++i) {
    if (ir::provably_different((*site.shape(0))[i], (*site.shape(1))[i])) return true;
  }
  return false;
}

// The provider returns early where the condition has elements, and all are false.
Condition compresses_empty_tensor(const Site& site) {
  const ir::Tensor* condition = site.node.constant_input(1);
  const bool selects_none = condition && condition->count() > 0 && condition->uniform_value() == 0;
  return selects_none ? false : is_empty(site.node.input(1)) | is_empty(site.node.input(0));
}

// Sum, Min and Max lack the check only in their kernel for three or more operands of one shape.
// EyeLike returns early where its diagonal starts outside the matrix, and Trilu for an empty matrix.
Condition launches_empty_grid(const Site& site) {
  if (site.node.is("EyeLike")) {
    const int64_t offset = site.node.int_or("k", 0);
    if (site.rank() != 2 || offset < 0) return false;
    return is_zero((*site.shape(0))[0]) & exceeds((*site.shape(0))[1], offset);
  }
  if (site.node.op == "Trilu") {
    Condition has_no_matrix;
    for (int64_t axis = 0; axis + 2 < site.rank(); ++axis)
      has_no_matrix = has_no_matrix | is_zero((*site.shape(0))[axis]);
    return has_no_matrix;
  }
  if (ir::is_any(site.node, "Sum|Min|Max")) {
    const size_t count = site.node.inputs().size();
    for (size_t i = 0; i < count; ++i) {
      if (count < 3 || !site.shape(i) || *site.shape(i) != *site.shape(0)) return false;
    }
  }
  return first_input_is_empty(site);
}

Condition has_no_indices_to_give(const Site& site) {
  return site.node.output(1) && site.node.output(1)->is_used() && site.rank() > 0 ? is_zero(site.shape(0)->front())
                                                                                  : false;
}

// What is constant is folded, and arithmetic on sizes stays on the host.
Condition is_data_and_parameter(const Site& site) {
  const ir::Value* data = site.node.input(0);
  return data && data == site.node.input(1) && data->is_input() && !data->constant();
}

}  // namespace

void add_tensor_rows(Rows& rows) {
  rows.push_back({"scatternd-reduction-type", "ScatterND", reduces_unsupported_type,
                  "The kernel has reductions for float and float16 only", "not implemented for ScatterND operator",
                  "Write it as ScatterElements."});
  rows.push_back({"gathernd-batch", "GatherND", batch_axes_differ,
                  "The CUDA provider needs equal batch axes in data and indices, as ONNX does; only the CPU provider "
                  "lets them differ",
                  "Batch dimensions differ at index", "Expand the data to the batch axes of the indices."});
  rows.push_back(
      {"compress-empty", "Compress", compresses_empty_tensor,
       "The provider reads the last element of an empty condition, and launches an empty grid for empty data",
       "CUDA failure 1: invalid argument, or cudaErrorInvalidConfiguration", "Write it as NonZero and Gather."});
  rows.push_back(
      {"kernel-empty",
       "EyeLike|Max|Min|ReverseSequence|RotaryEmbedding|Shrink|Sum|Trilu|com.microsoft.EmbedLayerNormalization|"
       "com.microsoft.RotaryEmbedding|com.microsoft.Trilu",
       launches_empty_grid, "The provider launches its kernel even for an empty input, and CUDA refuses an empty grid",
       "cudaErrorInvalidConfiguration", "Skip the node with an If when its input is empty."});
  rows.push_back({"maxpool-indices-empty", "MaxPool", has_no_indices_to_give,
                  "For an empty batch the provider returns before it makes the indices", "Unsupported OrtValue type",
                  "Skip the node with an If when the batch is empty."});
  rows.push_back(
      {"operand-twice", "Expand|Reshape|Squeeze|Tile|Unsqueeze", is_data_and_parameter,
       "The kernel needs its data on the GPU and its second operand on the host, and the runtime puts a value "
       "that is both in one place",
       "Shape must be on CPU, or Segmentation fault", "Feed the value twice, under two names."});
}

}  // namespace onnxvet::target
