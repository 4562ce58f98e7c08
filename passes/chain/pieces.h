#pragma once

#include <optional>

#include "ir/graph.h"

namespace onnxvet::passes::chain {

// Rules look no further than this among the operands or readers of one node, which keeps their cost linear.
inline constexpr size_t kMostPieces = 256;

// A range of one axis of `whole`, whose size is a number.
struct Piece {
  const ir::Value* whole;
  int64_t axis;
  int64_t start;
  int64_t count;

  int64_t end() const { return start + count; }
  bool shares_axis_with(const Piece& other) const { return whole == other.whole && axis == other.axis; }
};

// For the output of a Slice, a Split, or a Gather of a list of consecutive positions.
std::optional<Piece> piece_of(const ir::Value& value);
// For a Gather, whatever the rank of its indices.
std::optional<Piece> gathered_piece(const ir::Node& gather);

}  // namespace onnxvet::passes::chain
