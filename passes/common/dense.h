#pragma once

#include <vector>

#include "passes/common/checked.h"

namespace onnxvet::passes {

// A MatMul or a Gemm whose second input is a constant float matrix.
struct Dense {
  const Node* node;
  const Value* weight;
  bool transposed;  // the weight is [outputs, inputs]
  int64_t inputs;
  int64_t outputs;

  ir::DType dtype() const { return weight->constant()->dtype(); }
};
Checked<Dense> read_dense(const Node& node);

// The weight with one factor for each input or output feature. Unfit where it is too costly to copy.
Checked<ir::Tensor> scale_inputs(const Dense& dense, const std::vector<double>& factors, const Context& context);
Checked<ir::Tensor> scale_outputs(const Dense& dense, const std::vector<double>& factors, const Context& context);

// Whether `result` has the rows of `x` as they were, with `outputs` features in place of `inputs`.
bool keeps_rows(const Value& x, int64_t inputs, const Value& result, int64_t outputs);

// The constants of activation(x @ first + bias) @ second.
struct HiddenLayer {
  ir::Tensor first;
  ir::Tensor bias;
  ir::Tensor second;
};
// A hidden unit with no weights and the bias `level` is constant, so its row of the second weight can add `last_bias`.
// The activation must leave `level` as it is. The layer gets `units` more, of which the others are zeros.
HiddenLayer with_constant_unit(const HiddenLayer& layer, const ir::Tensor& last_bias, double level, int64_t units);

// What a Gemm adds to each output feature, with its beta applied. Zeros for a MatMul.
Checked<std::vector<double>> read_bias(const Dense& dense);

}  // namespace onnxvet::passes
