#pragma once

#include <compare>

#include "ir/model.h"

namespace onnxvet::validate {

// What the difference between two runs may come from.
struct Disturbance {
  bool on_gpu = false;           // a GPU's algorithms round more
  bool across_backends = false;  // each draws its own random numbers
  // That of the other model. Ties are as wide as it makes them, but nothing else: its own loss is what is judged.
  ir::DType coarsest = ir::DType::Float32;

  auto operator<=>(const Disturbance&) const = default;
};

// Whether a hair can make an output jump, so that one calm trial says little of the next.
bool can_jump(const ir::Model& model);

// The model as another runtime might compute it. Each rounded value is off by a few units in its last place, at random.
// Where a node decides between neighbours (a rank, a threshold, a rounding), its operand is off by a little more, for
// that node alone. Trials come in pairs of opposite signs, so that a near tie flips in one of the two.
ir::Model disturbed(const ir::Model& model, const Disturbance& disturbance, int trial);

}  // namespace onnxvet::validate
