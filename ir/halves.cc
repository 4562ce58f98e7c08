#include "ir/halves.h"

#include <immintrin.h>

#include <cstring>

#include "ir/dtype.h"

namespace onnxvet::ir {
namespace {

constexpr size_t kLanes = 8;

// Returns how many it did.
[[gnu::target("f16c")]] size_t narrow_in_lanes(std::span<const std::byte> floats, std::span<uint16_t> halves) {
  size_t done = 0;
  for (; done + kLanes <= halves.size(); done += kLanes) {
    __m256 wide;
    std::memcpy(&wide, &floats[done * sizeof(float)], sizeof wide);
    const __m128i packed = _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT);
    std::memcpy(&halves[done], &packed, sizeof packed);
  }
  return done;
}

[[gnu::target("f16c")]] size_t widen_in_lanes(std::span<const std::byte> halves, std::span<float> floats) {
  size_t done = 0;
  for (; done + kLanes <= floats.size(); done += kLanes) {
    __m128i packed;
    std::memcpy(&packed, &halves[done * sizeof(uint16_t)], sizeof packed);
    const __m256 wide = _mm256_cvtph_ps(packed);
    std::memcpy(&floats[done], &wide, sizeof wide);
  }
  return done;
}

}  // namespace

void narrow_to_halves(std::span<const std::byte> floats, std::span<uint16_t> halves) {
  for (size_t i = __builtin_cpu_supports("f16c") ? narrow_in_lanes(floats, halves) : 0; i < halves.size(); ++i) {
    float wide = 0;
    std::memcpy(&wide, &floats[i * sizeof wide], sizeof wide);
    halves[i] = float_to_half(wide);
  }
}

void widen_halves(std::span<const std::byte> halves, std::span<float> floats) {
  for (size_t i = __builtin_cpu_supports("f16c") ? widen_in_lanes(halves, floats) : 0; i < floats.size(); ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, &halves[i * sizeof bits], sizeof bits);
    floats[i] = half_to_float(bits);
  }
}

}  // namespace onnxvet::ir
