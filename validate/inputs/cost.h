#pragma once

#include <unordered_map>

#include "ir/model.h"
#include "onnxvet/options.h"

namespace onnxvet::validate {

// What one run would take, as far as inference can tell.
struct Cost {
  double operations = 0;  // multiply-adds, or what takes as long
  double largest_tensor_bytes = 0;
};

Cost predict_cost(const ir::Model& model, const Shapes& sizes);

struct NodeCosts {
  std::unordered_map<const ir::Node*, double> operations;
  bool is_complete = true;  // no product or convolution has a size that only a run tells
};

NodeCosts predict_node_costs(const ir::Model& model, const Shapes& sizes);

}  // namespace onnxvet::validate
