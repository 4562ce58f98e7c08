// Operators on quantized tensors.

#include <algorithm>

#include "ir/ops/operands.h"
#include "target/ort_cuda/rows/fused_weights.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

Condition has_blocks_of_wide_type(const Site& site) {
  const ir::Value* quantized = site.node.is("QuantizeLinear") ? site.node.output() : site.node.input(0);
  if (site.node.int_or("block_size", 0) <= 0 || !quantized) return false;
  if (quantized->dtype() != ir::DType::Int8 && quantized->dtype() != ir::DType::UInt8) return false;
  return product_fused_at_load(site) ? violated_if("the session's graph optimizations are off") : true;
}

Condition has_zero_point_per_column(const Site& site) {
  Condition several;
  if (!site.shape(ir::MatMulInteger::kRightZeroPoint)) return several;
  for (const ir::Dim& size : *site.shape(ir::MatMulInteger::kRightZeroPoint)) several = several | exceeds(size, 1);
  return several;
}

Condition has_one_column(const Site& site) {
  return site.rank(1) > 1 && may_have_elements(site.node.output()) ? is_one(site.shape(1)->back()) : false;
}

Condition sums_over_nothing(const Site& site) {
  return site.rank() > 0 && may_have_elements(site.node.output()) ? is_zero(site.shape(0)->back()) : false;
}

Condition quantizes_vector_per_axis(const Site& site) {
  if (site.rank() != 1 || site.rank(ir::Quantization::kScale) != 1 || site.node.int_or("block_size", 0) > 0)
    return false;
  return ir::provably_different(site.shape(ir::Quantization::kScale)->front(), 1);
}

// The rows of all matrices on the left count together where there is one matrix on the right.
Condition has_unaligned_tiles(const Site& site) {
  if (site.rank(0) < 2 || site.rank(1) < 2 || !may_have_elements(site.node.output())) return false;
  const ir::Shape& left = *site.shape(0);
  const ir::Shape& right = *site.shape(1);
  const auto is_unaligned = [](const ir::Dim& size) { return size.number().value_or(0) % 4 != 0; };
  if (right.back() == 1 || (!is_unaligned(left.back()) && !is_unaligned(right.back()))) return false;
  const bool is_shared = std::all_of(right.begin(), right.end() - 2, [](const ir::Dim& size) { return size == 1; });
  ir::Dim rows = 1;
  for (size_t axis = is_shared ? 0 : left.size() - 2; axis + 1 < left.size(); ++axis) rows = rows * left[axis];
  return rows.number().value_or(1) % 32 == 0 ? false : exceeds(rows, 16);
}

}  // namespace

void add_quantization_rows(Rows& rows) {
  rows.push_back({"quantize-blocks", "QuantizeLinear|DequantizeLinear", has_blocks_of_wide_type,
                  "The provider has blocked quantization for 4-bit types only", "Unsupported quantization type",
                  "Repeat each block's scale and zero point with Gather, and write the arithmetic out."});
  rows.push_back({"matmulinteger-zero-point", "MatMulInteger", has_zero_point_per_column,
                  "The kernel takes one zero point for the whole right operand, and none for each column",
                  "input2 zero point must be a scalar or 1D tensor of size 1",
                  "Multiply without that zero point, and subtract it times the left operand's row sums."});
  rows.push_back({"matmulinteger-one-column", "MatMulInteger", has_one_column,
                  "cuBLAS refuses an 8-bit product whose right operand has one column",
                  "CUBLAS failure 15: the requested functionality is not supported",
                  "Give the right operand a second column, and slice the result."});
  rows.push_back({"matmulinteger-empty", "MatMulInteger", sums_over_nothing,
                  "The kernel takes no empty operand where the output is not empty", "input matrix should not be null",
                  "Replace the node by zeros; the CPU provider leaves this output unwritten."});
  rows.push_back({"quantize-vector", "QuantizeLinear|DequantizeLinear", quantizes_vector_per_axis,
                  "The provider takes a scale for each element of an axis only in a tensor of rank 2 or more",
                  "x_shape.NumDimensions() > 1 was false", "Give the tensor a second axis around the node."});
  rows.push_back({"matmulinteger-alignment", "MatMulInteger", has_unaligned_tiles,
                  "Above 16 rows, cuBLAS needs 4 to divide both sizes of the right operand, or 32 to divide the rows",
                  "CUBLAS failure 15: the requested functionality is not supported",
                  "Pad the inner size and the columns to multiples of 4, and slice the result."});
}

}  // namespace onnxvet::target
