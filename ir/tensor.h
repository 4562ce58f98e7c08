#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "support/bytes.h"

namespace onnxvet::ir {

using Ints = std::vector<int64_t>;

// The product of `dims`, or nothing if one is negative or it overflows.
std::optional<int64_t> element_count(std::span<const int64_t> dims);

// Immutable and cheap to copy. The bytes are row-major, and usually an unaligned range of the model file.
class Tensor {
 public:
  Tensor() = default;
  // Throws Error if the number of bytes does not fit the type and dimensions.
  Tensor(DType dtype, Ints dims, Bytes bytes);
  Tensor(Ints dims, std::vector<std::string> strings);

  // Each converts its values to `dtype`, which is numeric.
  static Tensor from_ints(DType dtype, Ints dims, std::span<const int64_t> values);
  static Tensor from_doubles(DType dtype, Ints dims, std::span<const double> values);
  static Tensor from_floats(Ints dims, std::span<const float> values);
  static Tensor scalar(DType dtype, double value);
  static Tensor filled(DType dtype, Ints dims, double value);
  // A one-dimensional int64 tensor.
  static Tensor list(const Ints& values);

  DType dtype() const { return dtype_; }
  const Ints& dims() const { return dims_; }
  int64_t rank() const { return static_cast<int64_t>(dims_.size()); }
  int64_t count() const { return count_; }
  const Bytes& bytes() const { return bytes_; }
  std::span<const std::string> strings() const;

  // An element as it is stored. T has the size of the element type.
  template <class T>
  T raw(int64_t index) const {
    T value;
    std::memcpy(&value, bytes_.data() + (static_cast<size_t>(index) * sizeof(T)), sizeof(T));
    return value;
  }
  // Elements of a numeric tensor, converted.
  double at(int64_t index) const;
  int64_t int_at(int64_t index) const;
  Ints ints() const;
  std::vector<double> doubles() const;
  // The value that every element has, if the tensor is numeric, not empty, and has only one.
  std::optional<double> uniform_value() const;

  Tensor reshaped(Ints dims) const;
  // The same tensor with its bytes aligned to the element size, copied only if they are not.
  Tensor aligned() const;
  // Reads a bounded sample, so it is quick on large weights. Equal tensors hash equally.
  uint64_t hash() const;
  // Same type, dimensions and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::Undefined;
  Ints dims_;
  int64_t count_ = 0;
  Bytes bytes_;
  std::shared_ptr<const std::vector<std::string>> strings_;
};

}  // namespace onnxvet::ir
