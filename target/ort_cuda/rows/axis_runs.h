#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "ir/ops/axes.h"

// Axes as kernels count them, which drop those of size 1 and merge neighbours. A size that is not known counts as
// over 1.
namespace onnxvet::target {

inline int64_t count_long_axes(std::span<const ir::Dim> shape) {
  return std::ranges::count_if(shape, [](const ir::Dim& size) { return size != 1; });
}

// How many stretches of equal neighbours there are.
inline int64_t count_runs(std::vector<bool> kinds) { return std::unique(kinds.begin(), kinds.end()) - kinds.begin(); }

// Whether the long axes that are reduced all lie at one end, which makes the tensor a matrix.
inline bool reduces_one_end(const ir::Shape& input, const ir::Ints& axes) {
  std::vector<bool> reduced;
  for (int64_t i = 0; i < std::ssize(input); ++i) {
    const auto is_it = [&](int64_t axis) { return ir::normalize_axis(axis, std::ssize(input)) == i; };
    if (input[i] != 1) reduced.push_back(axes.empty() || std::ranges::any_of(axes, is_it));
  }
  return count_runs(reduced) <= 2;
}

}  // namespace onnxvet::target
