#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

// Reads an operator's parameters, whichever opset spells them. Each reader gives nothing where they are not
// constant, are malformed, or need a rank that is unknown. Axes come back counted from the front.
namespace onnxvet::passes {

// With an unknown rank, only an axis that is not negative is understood.
std::optional<int64_t> normalize_axis(int64_t axis, std::optional<int64_t> rank);
// Sorted. Nothing if an axis repeats.
std::optional<ir::Ints> normalize_axes(ir::Ints axes, std::optional<int64_t> rank);
bool contains(const ir::Ints& list, int64_t number);
// 0, 1, ..., count - 1
ir::Ints first_numbers(int64_t count);

// The rank of an input, which may be omitted.
std::optional<int64_t> input_rank(const ir::Node& node, size_t index = 0);
// The size of an axis, if it is a number.
std::optional<int64_t> fixed_size(const ir::Value& value, int64_t axis);
// The `axis` attribute, for the rank of the first input.
std::optional<int64_t> read_axis(const ir::Node& node, int64_t fallback);
// Of a Transpose.
std::optional<ir::Ints> read_perm(const ir::Node& node);
ir::Ints inverse_perm(const ir::Ints& perm);
// The axes that a Squeeze removes or an Unsqueeze adds, sorted.
std::optional<ir::Ints> read_unit_axes(const ir::Node& node);

struct SliceAxis {
  int64_t axis;
  int64_t start;
  int64_t end;
  int64_t step = 1;
  bool operator==(const SliceAxis&) const = default;
};
// Sorted by axis.
std::optional<std::vector<SliceAxis>> read_slice(const ir::Node& node);

// The positions `start`, `start + step`, ... that a slice takes from an axis of known size.
struct Positions {
  int64_t start;
  int64_t step;
  int64_t count;
};
Positions positions_of(const SliceAxis& slice, int64_t size);

// The size of each output of a Split along its axis, whose own size must be a number.
std::optional<ir::Ints> read_split_sizes(const ir::Node& node);

struct Padding {
  std::string mode;
  ir::Ints before;  // one for each axis of the input
  ir::Ints after;
  std::optional<double> value;  // nothing if it is not constant
};
std::optional<Padding> read_pad(const ir::Node& node);

struct Reduction {
  ir::Ints axes;  // sorted, and spelled out: empty means that nothing is reduced
  bool keepdims;
};
std::optional<Reduction> read_reduce(const ir::Node& node);

// The bounds of a Clip or a Relu. Nothing stands for an absent bound.
struct Clamp {
  std::optional<double> low;
  std::optional<double> high;
};
// Also gives nothing for a NaN bound, and for an integer bound that a double cannot hold.
std::optional<Clamp> read_clamp(const ir::Node& node);

}  // namespace onnxvet::passes
