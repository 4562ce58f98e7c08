#pragma once

#include <vector>

#include "passes/common/dense.h"

namespace onnxvet::passes::fuse_linear {

// The way from a value back to the Dense that made it, through nodes that only move elements or add a bias.
// Scaling the Dense's output features by `factors` scales that value, and changes no other.
struct ScalePath {
  struct Step {
    const Node* node;
    size_t input;
    size_t output;
  };
  std::vector<Step> steps;  // from the value backward
  Dense dense;
  std::vector<double> factors;
  std::vector<double> shifts = {};  // added after the factors, if there are any
};

// `factor` is a float64 tensor that broadcasts into `value`, which one node reads.
Checked<ScalePath> trace_scale(const Value* value, ir::Tensor factor);

// Rebuilds the path in `patch`, and returns the scaled value.
Checked<const Value*> apply_scale(const ScalePath& path, Patch& patch, const Context& context);

}  // namespace onnxvet::passes::fuse_linear
