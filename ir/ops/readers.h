#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

// Reads an operator's parameters, whichever opset spells them. Each reader gives nothing where they are not
// constant, are malformed, or need a rank that is unknown. Axes come back counted from the front.
namespace onnxvet::ir {

// The `axis` attribute, for the rank of the first input.
std::optional<int64_t> read_axis(const Node& node, int64_t fallback);
// Of a Transpose.
std::optional<Ints> read_perm(const Node& node);
// The axes that a Squeeze removes or an Unsqueeze adds, sorted.
std::optional<Ints> read_unit_axes(const Node& node);

struct SliceAxis {
  int64_t axis;
  int64_t start;
  int64_t end;
  int64_t step = 1;
  bool operator==(const SliceAxis&) const = default;
};
// Sorted by axis.
std::optional<std::vector<SliceAxis>> read_slice(const Node& node);

// The positions `start`, `start + step`, ... that a slice takes from an axis of known size.
struct Positions {
  int64_t start;
  int64_t step;
  int64_t count;
};
Positions positions_of(const SliceAxis& slice, int64_t size);

// The size of each output of a Split along its axis, whose own size must be a number.
std::optional<Ints> read_split_sizes(const Node& node);

struct Padding {
  std::string mode;
  Ints before;  // one for each axis of the input
  Ints after;
  std::optional<double> value;  // nothing if it is not constant
};
std::optional<Padding> read_pad(const Node& node);

struct Reduction {
  Ints axes;  // sorted, and spelled out: empty means that nothing is reduced
  bool keepdims;
};
std::optional<Reduction> read_reduce(const Node& node);

// Which input of a Resize or an Upsample holds the scales.
size_t place_of_scales(const Node& node, int64_t opset);

// The bounds of a Clip or a Relu. Nothing stands for an absent bound.
struct Clamp {
  std::optional<double> low;
  std::optional<double> high;
};
// Also gives nothing for a NaN bound, and for an integer bound that a double cannot hold.
std::optional<Clamp> read_clamp(const Node& node);

}  // namespace onnxvet::ir
