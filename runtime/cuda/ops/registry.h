#pragma once

#include <string_view>
#include <vector>

#include "runtime/cuda/engine/call.h"

namespace onnxvet::cuda {

// Serves every version of an operator that ir/ops/versions.h knows.
struct Operator {
  std::string_view name;  // "Conv", "com.microsoft.FusedConv"
  void (*run)(const Call&);
  std::string_view on_cpu = {};  // for the docs: the cases that it leaves to the fallback
};
using Operators = std::vector<Operator>;

struct Family {
  std::string_view title;
  Operators operators;
};
const std::vector<Family>& families();
// Null if there is no kernel.
const Operator* find_operator(std::string_view domain, std::string_view op);

Operators attention_operators();
Operators control_operators();
Operators convolution_operators();
Operators detection_operators();
Operators indexing_operators();
Operators layout_operators();
Operators linear_operators();
Operators math_operators();
Operators normalization_operators();
Operators packing_operators();
Operators pooling_operators();
Operators quantization_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators state_space_operators();
Operators transformer_operators();

}  // namespace onnxvet::cuda
