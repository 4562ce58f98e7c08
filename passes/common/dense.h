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

// What a Gemm adds to each output feature, with its beta applied. Zeros for a MatMul.
Checked<std::vector<double>> read_bias(const Dense& dense);

}  // namespace onnxvet::passes
