#pragma once

#include <optional>

#include "ir/model.h"

// Follows the axes of queries and keys from the scores back into the values that a mask is made of.
namespace onnxvet::passes::attention {

// Where the queries or the keys run in a value.
struct Run {
  int64_t axis = 0;  // from the end, so negative; 0 where they are broadcast or were lost
  ir::Dim start = 0;
  std::optional<ir::Dim> count = {};  // where a Slice takes a part
};

struct Place {
  Run queries;
  Run keys;
};

// The place in the first input of a view or a Slice. It is lost unless only axes of size 1 come and go, or the step
// is 1.
Place before_view(const ir::Model& model, const ir::Node& view, Place place);
Place before_slice(const ir::Node& slice, Place place);

// A value that changes at a diagonal: it is `up_to` where key <= query + offset, in its own indices, and else `beyond`.
struct Diagonal {
  ir::Dim offset;
  double up_to;
  double beyond;
};
std::optional<Diagonal> diagonal_of_constant(const ir::Tensor& tensor, const Place& place);
std::optional<Diagonal> diagonal_of_comparison(const ir::Node& comparison, const Place& place);
// It is 1 where a Trilu keeps its input.
std::optional<Diagonal> diagonal_of_trilu(const ir::Node& trilu, const Place& place);

// The matrix that a Gather reads as Flatten(matrix)[batch * width + key]. Else null.
const ir::Value* matrix_of_lookup(const ir::Node& gather, const Place& place);

}  // namespace onnxvet::passes::attention
