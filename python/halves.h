#pragma once

#include <cstdint>
#include <span>

namespace onnxvet {

// Rounds to float16 with the processor's own instruction, which NumPy's wheels do not use. Both are equally long.
void narrow_to_halves(std::span<const float> floats, std::span<uint16_t> halves);

}  // namespace onnxvet
