#pragma once

#include "ir/model.h"
#include "onnxvet/options.h"

namespace onnxvet::validate {

// What one run would take, as far as inference can tell.
struct Cost {
  double operations = 0;  // multiply-adds, or what takes as long
  double largest_tensor_bytes = 0;
};

Cost predict_cost(const ir::Model& model, const Shapes& sizes);

}  // namespace onnxvet::validate
