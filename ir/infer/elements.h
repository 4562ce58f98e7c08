#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

// The symbolic elements of small tensors.
namespace onnxvet::ir {

inline constexpr int64_t kMaxElements = 64;

inline bool tracks_elements(DType dtype) { return is_integer(dtype) || dtype == DType::Bool; }
Bounds range_of(DType dtype);
// False where it depends on data. An unknown element is known not to be negative only once it has served as a size.
bool is_made_of_sizes(const Dim& dim);
// Whether `dtype` holds the element without wrapping around. Sizes are taken to fit 32 bits.
bool fits(const Dim& element, DType dtype);

// The dimensions of a shape with at most kMaxElements elements.
std::optional<Ints> small_dims(const Shape& shape);
Ints row_major_strides(const Ints& dims);
// The tensor of `dims` whose element at an index is source[offset + index . strides].
std::vector<Dim> view(const std::vector<Dim>& source, const Ints& dims, const Ints& strides, int64_t offset = 0);
// The elements of a value, broadcast to `shape`.
std::optional<std::vector<Dim>> broadcast_elements(const Facts& facts, const Shape& shape);

// Integer division as ONNX does it, towards zero.
Dim truncating_divide(const Dim& a, const Dim& b);

// An element of a float tensor that was computed from sizes.
struct Ratio {
  Dim numerator;
  Dim denominator = 1;   // positive
  bool rounded = false;  // the float is only the nearest one, which rounds to the same whole numbers
};
// Follows the nodes that made `value`. Sizes that pass through floats are taken to be below 2^24.
std::optional<std::vector<Ratio>> float_elements(const Value& value);

}  // namespace onnxvet::ir
