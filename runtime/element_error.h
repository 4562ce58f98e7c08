#pragma once

#include <limits>

namespace onnxvet::runtime {

// The error of a pair that no tolerance excuses.
inline constexpr double kMismatch = std::numeric_limits<double>::infinity();

// |expected - actual| / (|expected| + magnitude), for a magnitude above 0. Infinities and the places of NaNs must be
// equal. It is constexpr, so that the GPU runs the very same code.
constexpr double element_error(double expected, double actual, double magnitude) {
  if (expected == actual || (expected != expected && actual != actual)) return 0;
  const auto size_of = [](double value) { return value > -value ? value : -value; };  // needs no branch
  if (!(size_of(expected) < kMismatch && size_of(actual) < kMismatch)) return kMismatch;
  const double unit = size_of(expected) > 1e200 ? 0.5 : 1;  // halving is exact there, and keeps the sums finite
  return size_of((expected * unit) - (actual * unit)) / ((size_of(expected) * unit) + (magnitude * unit));
}

}  // namespace onnxvet::runtime
