#pragma once

#include "ir/ops/traits.h"
#include "passes/common/builders.h"

// Nodes that give all of their input's elements, each once: views and Transposes.
namespace onnxvet::passes::chain {

inline bool is_view(const Node& node) { return ir::has_trait(node, ir::Trait::View) && node.input(0) && node.output(); }
inline bool is_transpose(const Node& node) { return node.is("Transpose") && node.input(0) && node.output(); }

// The permutation of transposing by `first`, then by `second`. Both have the same length.
ir::Ints compose(const ir::Ints& first, const ir::Ints& second);
// A Transpose, or no node for a permutation that moves nothing.
View plan_transpose(const ir::Ints& perm);
// The constant indices with which `gather` would give its elements in this shape, if there are such.
std::optional<ir::Tensor> indices_for_shape(const Node& gather, const ir::Shape& shape);
// As add_view, for a plan of either kind.
const Value* add_move(Patch& patch, const Value* data, const View& move);

}  // namespace onnxvet::passes::chain
