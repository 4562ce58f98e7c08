#include "ir/infer/slicing.h"

#include <algorithm>

#include "ir/symbolic/expression.h"

namespace onnxvet::ir {
namespace {

// Exporters write "to the end" as a huge number, which no axis reaches.
constexpr int64_t kBeyond = int64_t{1} << 48;

bool is_past_end(const Dim& index) { return index == INT32_MAX || index.number().value_or(0) >= kBeyond; }

// Counts a negative index from the end, and clamps it to [low, high].
Dim position(const Dim& index, const Dim& size, const Dim& low, const Dim& high) {
  if (is_past_end(index)) return high;
  if (index.number().value_or(0) <= -kBeyond) return minimum(low, high);
  const Dim forwards = minimum(index, high);
  if (provably_nonnegative(index)) return forwards;
  const Dim backwards = minimum(size - minimum(0 - index, size - low), high);
  return provably_at_most(index, -1) ? backwards : select(minimum(index, 0), backwards, forwards);
}

// A position of unknown sign spells its index three times, so a chain of such slices would grow without end.
bool is_too_involved(const Dim& index) {
  constexpr uint32_t kMostAtoms = 8;
  const Bounds range = bounds(index);
  return weight(index) > kMostAtoms && range.low < 0 && range.high >= 0 && !provably_nonnegative(index) &&
         !provably_at_most(index, -1);
}

}  // namespace

std::optional<Span> slice_span(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  if (is_too_involved(start) || is_too_involved(end)) return std::nullopt;
  const int64_t stride = std::abs(std::clamp(step, -kBeyond, kBeyond));
  if (step > 0) {
    const Dim first = position(start, size, 0, size);
    return Span{first, ceil_divide(maximum(position(end, size, 0, size) - first, 0), stride)};
  }
  // Backwards to a huge end, ONNX says nothing is taken, and ONNX Runtime takes all.
  if (is_past_end(end)) return std::nullopt;
  const Dim first = position(start, size, 0, size - 1);
  return Span{first, ceil_divide(maximum(first - position(end, size, -1, size - 1), 0), stride)};
}

}  // namespace onnxvet::ir
