#include "passes/common/dense.h"

#include <algorithm>
#include <array>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "passes/common/affine.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"
#include "passes/common/weights.h"

namespace onnxvet::passes {
namespace {

Checked<ir::Tensor> scale(const Dense& dense, const std::vector<double>& factors, int64_t run, const Context& context) {
  if (too_costly_to_copy(*dense.weight, context)) return Unfit{kSharedWeight};
  return scale_runs(*dense.weight->constant(), factors, run);
}

}  // namespace

Checked<Dense> read_dense(const Node& node) {
  if (!ir::is_any(node, "MatMul|Gemm")) return Unfit{text("{} is neither a MatMul nor a Gemm", node.op)};
  if (reads_dequantized(node)) return Unfit{kQuantized};
  const ir::Tensor* weight = node.constant_input(1);
  if (!weight || weight->rank() != 2 || weight->count() == 0 || !ir::is_float(weight->dtype()) || !node.input(0) ||
      !node.output()) {
    return Unfit{"the weight is no constant float matrix"};
  }
  const bool transposed = node.int_or("transB", 0) != 0;
  return Dense{&node, node.input(1), transposed, weight->dims()[transposed ? 1 : 0],
               weight->dims()[transposed ? 0 : 1]};
}

Checked<ir::Tensor> scale_inputs(const Dense& dense, const std::vector<double>& factors, const Context& context) {
  return scale(dense, factors, dense.transposed ? 1 : dense.outputs, context);
}

Checked<ir::Tensor> scale_outputs(const Dense& dense, const std::vector<double>& factors, const Context& context) {
  return scale(dense, factors, dense.transposed ? dense.inputs : 1, context);
}

bool keeps_rows(const Value& x, int64_t inputs, const Value& result, int64_t outputs) {
  return x.rank().value_or(0) > 0 && x.rank() == result.rank() && x.shape()->back() == inputs &&
         result.shape()->back() == outputs &&
         std::equal(x.shape()->begin(), x.shape()->end() - 1, result.shape()->begin());
}

HiddenLayer with_constant_unit(const HiddenLayer& layer, const ir::Tensor& last_bias, double level, int64_t units) {
  const ir::DType type = layer.first.dtype();
  const int64_t outputs = layer.second.dims()[1];
  const auto zeros = [&](ir::Ints dims) { return ir::Tensor::filled(type, std::move(dims), 0); };
  const ir::Tensor row = combine(Arithmetic::Div, last_bias, ir::Tensor::scalar(type, level));
  return {.first = concat(std::array{layer.first, zeros({layer.first.dims()[0], units})}, 1),
          .bias = concat(std::array{layer.bias, ir::Tensor::filled(type, {1}, level), zeros({units - 1})}, 0),
          .second = concat(std::array{layer.second, row.reshaped({1, outputs}), zeros({units - 1, outputs})}, 0)};
}

Checked<std::vector<double>> read_bias(const Dense& dense) {
  const Value* addend = dense.node->input(ir::Gemm::kAddend);
  if (!addend) return std::vector<double>(static_cast<size_t>(dense.outputs));
  if (!addend->constant()) return Unfit{"the Gemm's bias is not constant"};
  const auto stored = per_channel(*addend->constant(), {2, 1, {dense.outputs}});
  if (!stored) return stored;
  std::vector<double> bias = *stored;
  const double beta = dense.node->float_or("beta", 1);
  for (double& term : bias) term *= beta;
  return bias;
}

}  // namespace onnxvet::passes
