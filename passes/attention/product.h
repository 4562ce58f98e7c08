#pragma once

#include "passes/common/checked.h"

namespace onnxvet::passes::attention {

struct Factor {
  const Value* value;
  ir::Ints perm;  // transposes it to the operand of a MatMul
};

// A MatMul of operands of one rank, or an Einsum that is one but for the order of axes.
struct Product {
  Factor left;
  Factor right;
  ir::Ints result_perm;  // transposes the node's output to that of the MatMul
};
Checked<Product> read_product(const Node& node);

}  // namespace onnxvet::passes::attention
