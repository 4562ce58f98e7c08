#include "python/halves.h"

#include <immintrin.h>

#include <cstring>

#include "ir/dtype.h"

namespace onnxvet {
namespace {

constexpr size_t kLanes = 8;

// Returns how many it did.
[[gnu::target("f16c")]] size_t narrow_in_lanes(std::span<const float> floats, std::span<uint16_t> halves) {
  size_t done = 0;
  for (; done + kLanes <= floats.size(); done += kLanes) {
    const __m128i packed = _mm256_cvtps_ph(_mm256_loadu_ps(&floats[done]), _MM_FROUND_TO_NEAREST_INT);
    std::memcpy(&halves[done], &packed, sizeof packed);
  }
  return done;
}

}  // namespace

void narrow_to_halves(std::span<const float> floats, std::span<uint16_t> halves) {
  for (size_t i = __builtin_cpu_supports("f16c") ? narrow_in_lanes(floats, halves) : 0; i < floats.size(); ++i)
    halves[i] = ir::float_to_half(floats[i]);
}

}  // namespace onnxvet
