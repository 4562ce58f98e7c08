#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace onnxvet::passes::shape {

// An integer tensor of positions: its element at (i, j, ...) is offset + steps[0]*i + steps[1]*j + ...
struct Ramp {
  ir::Dim offset;
  std::vector<ir::Dim> steps;  // 0 for an axis of size 1
};

// Follows Range, constants, views and arithmetic. The ramp is that of `value` once broadcast to `shape`.
std::optional<Ramp> ramp_of(const ir::Value& value, const ir::Shape& shape);

}  // namespace onnxvet::passes::shape
