#pragma once

#include <vector>

#include "passes/engine/patch.h"

namespace onnxvet::passes::fuse_linear {

// A layer is MatMul(x, weight) + bias, and is known by its Add. This gives its MatMul, or null if `add` is no layer.
const Node* layer_product(const Node& add);

// Layers and row-wise nodes that compute one value from `source` alone, and nothing else that is read outside. They
// give the same numbers however the rows of `source` are arranged.
struct RowStack {
  std::vector<const Node*> nodes;  // the last one first
  int64_t layers;
  const Value* source;  // of rank 3 or more, with a fixed number of features
  bool source_is_needed_elsewhere;
};

// Every stack that ends in `last`, the shortest first.
std::vector<RowStack> stacks_ending_in(const Node& last);

}  // namespace onnxvet::passes::fuse_linear
