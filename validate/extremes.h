#pragma once

#include <cmath>
#include <unordered_map>

#include "validate/executor.h"

namespace onnxvet::validate {

// The lowest and the highest element that a value had. An infinity hides the finite ones on its side.
struct Extremes {
  double low = INFINITY;
  double high = -INFINITY;
};

// For the float32 values of an inferred model's main graph, by name. Throws BackendError.
std::unordered_map<std::string, Extremes> find_extremes(Side side, std::span<const TestCase> cases);

}  // namespace onnxvet::validate
