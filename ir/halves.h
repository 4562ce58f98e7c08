#pragma once

#include <cstdint>
#include <span>

namespace onnxvet::ir {

// As float_to_half, but with the processor's own instruction. There are as many floats as halves, at any address.
void narrow_to_halves(std::span<const std::byte> floats, std::span<uint16_t> halves);
// The way back, as half_to_float.
void widen_halves(std::span<const std::byte> halves, std::span<float> floats);

}  // namespace onnxvet::ir
