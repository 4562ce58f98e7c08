// Operators on quantized tensors.

#include "ir/ops/operands.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

Condition has_blocks_of_wide_type(const Site& site) {
  const ir::Value* quantized = site.node.is("QuantizeLinear") ? site.node.output() : site.node.input(0);
  if (site.node.int_or("block_size", 0) <= 0 || !quantized) return false;
  return quantized->dtype() == ir::DType::Int8 || quantized->dtype() == ir::DType::UInt8;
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
}

}  // namespace onnxvet::target
