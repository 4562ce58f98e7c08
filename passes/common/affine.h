#pragma once

#include <vector>

#include "passes/common/checked.h"

namespace onnxvet::passes {

// The channels of a tensor of `rank`: its axis `axis`, or as many axes from there as it has `sizes`.
struct Channels {
  int64_t rank;
  int64_t axis;
  ir::Ints sizes;

  int64_t count() const { return ir::element_count(sizes).value_or(0); }
};

// scale * x + shift, with one number of each for every channel.
struct Affine {
  std::vector<double> scale;
  std::vector<double> shift;
  // Of a BatchNormalization, which tells how its input varies: the most deviations by which a mean lies from zero.
  std::optional<double> mean_in_deviations = {};

  bool scales() const;
  bool shifts() const;
  // Whether it may take a large offset off its input. Sums over the input as it was would lose the digits left.
  bool removes_large_offset() const;
  // The image of `values`, one for each channel.
  std::vector<double> apply(std::vector<double> values) const;
};

// The value that a float `constant` has in each channel when it is broadcast against such a tensor.
Checked<std::vector<double>> per_channel(const ir::Tensor& constant, const Channels& channels);

inline constexpr const char* kLargeOffset = "the shift is so large that the sums would cancel";
// Folding a mean of this many deviations into a weight loses 5 of a float's 24 bits.
inline constexpr double kMostDeviations = 32;

// What `node` does to its input `x`: a BatchNormalization, or an Add, Sub, Mul or Div with a constant.
Checked<Affine> read_affine(const Node& node, const Value* x, const Channels& channels, int64_t opset);

// An optional input that holds one constant for each channel, such as a bias. An omitted one is all zeros.
Checked<std::vector<double>> channel_parameter(const Value* input, const ir::Ints& sizes);

}  // namespace onnxvet::passes
