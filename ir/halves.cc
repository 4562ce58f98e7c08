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

}  // namespace

void narrow_to_halves(std::span<const std::byte> floats, std::span<uint16_t> halves) {
  for (size_t i = __builtin_cpu_supports("f16c") ? narrow_in_lanes(floats, halves) : 0; i < halves.size(); ++i) {
    float wide = 0;
    std::memcpy(&wide, &floats[i * sizeof wide], sizeof wide);
    halves[i] = float_to_half(wide);
  }
}

}  // namespace onnxvet::ir
