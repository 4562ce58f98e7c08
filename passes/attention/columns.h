#pragma once

#include <vector>

#include "passes/common/dense.h"

// Traces an operand of an attention back to the columns of the product that it was cut from.
namespace onnxvet::passes::attention {

// factor * (input @ weight + bias)[..., columns]
struct Columns {
  const Value* input;    // [batch, length, features], or the same rows in another shape
  bool is_length_first;  // the rows run as [length, batch]
  Dense dense;
  ir::Ints columns;
  std::vector<double> bias;  // one for each of `columns`
  double factor;
  std::vector<const Node*> path;  // from the product to the operand
  bool was_moved;                 // some node on the path copies

  ir::Tensor weight() const;
  bool has_bias() const;
};
// `operand` is [batch, length, width].
Checked<Columns> trace_columns(const Value* operand);

}  // namespace onnxvet::passes::attention
