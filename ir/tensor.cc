#include "ir/tensor.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "support/error.h"

namespace onnxvet::ir {
namespace {

// Saturates where a plain conversion would be undefined.
int64_t to_integer(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return value <= -0x1p63 ? std::numeric_limits<int64_t>::min() : static_cast<int64_t>(value);
}
int64_t to_integer(int64_t value) { return value; }

template <class T>
void put(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof(T));
}

template <class Number>
void store(DType dtype, std::byte* place, Number value) {
  switch (dtype) {
    case DType::Float32:
      return put(place, static_cast<float>(value));
    case DType::Float64:
      return put(place, static_cast<double>(value));
    case DType::Float16:
      return put(place, float_to_half(static_cast<float>(value)));
    case DType::BFloat16:
      return put(place, float_to_bfloat(static_cast<float>(value)));
    case DType::Bool:
      return put(place, static_cast<uint8_t>(value != 0));
    default: {
      const bool above_int64 = dtype == DType::UInt64 && std::is_floating_point_v<Number> &&
                               static_cast<double>(value) >= 0x1p63 && static_cast<double>(value) < 0x1p64;
      const uint64_t bits = above_int64 ? static_cast<uint64_t>(value) : static_cast<uint64_t>(to_integer(value));
      std::memcpy(place, &bits, static_cast<size_t>(size_of(dtype)));  // little-endian, so this narrows
    }
  }
}

template <class Number>
Tensor convert(DType dtype, Ints dims, std::span<const Number> values) {
  if (!is_numeric(dtype)) fail("cannot make a {} tensor from numbers", name_of(dtype));
  const auto size = static_cast<size_t>(size_of(dtype));
  Buffer buffer(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) store(dtype, buffer.data() + (i * size), values[i]);
  return {dtype, std::move(dims), std::move(buffer).freeze()};
}

int64_t checked_count(const Ints& dims) {
  const auto count = element_count(dims);
  // The margin keeps the size in bits within 64 bits.
  if (!count || *count > (int64_t{1} << 55)) fail("the shape {} is negative or too large", list_text(dims));
  return *count;
}

uint64_t mix(uint64_t seed, uint64_t value) { return (seed ^ value) * 0x9E3779B97F4A7C15ULL + (seed >> 29); }

}  // namespace

std::optional<int64_t> element_count(std::span<const int64_t> dims) {
  if (std::any_of(dims.begin(), dims.end(), [](int64_t dim) { return dim < 0; })) return std::nullopt;
  // The other sizes of an empty tensor must have a product too, since strides are made of them.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t dim : dims) {
    empty = empty || dim == 0;
    if (dim != 0 && __builtin_mul_overflow(count, dim, &count)) return std::nullopt;
  }
  return empty ? 0 : count;
}

Tensor::Tensor(DType dtype, Ints dims, Bytes bytes)
    : dtype_(dtype), dims_(std::move(dims)), count_(checked_count(dims_)), bytes_(std::move(bytes)) {
  if (dtype == DType::String && count_ != 0) fail("a string tensor cannot be made from raw bytes");
  const auto needed = static_cast<uint64_t>(((count_ * bits_of(dtype)) + 7) / 8);
  if (bits_of(dtype) != 0 && needed != bytes_.size()) {
    fail("{}{} needs {} bytes, but has {}", name_of(dtype), list_text(dims_), needed, bytes_.size());
  }
}

Tensor::Tensor(Ints dims, std::vector<std::string> strings)
    : dtype_(DType::String),
      dims_(std::move(dims)),
      count_(checked_count(dims_)),
      strings_(std::make_shared<const std::vector<std::string>>(std::move(strings))) {
  if (strings_->size() != static_cast<size_t>(count_)) {
    fail("string{} needs {} strings, but has {}", list_text(dims_), count_, strings_->size());
  }
}

Tensor Tensor::from_ints(DType dtype, Ints dims, std::span<const int64_t> values) {
  return convert(dtype, std::move(dims), values);
}

Tensor Tensor::from_doubles(DType dtype, Ints dims, std::span<const double> values) {
  return convert(dtype, std::move(dims), values);
}

Tensor Tensor::from_floats(Ints dims, std::span<const float> values) {
  return {DType::Float32, std::move(dims), Bytes::copy_of(values.data(), values.size_bytes())};
}

Tensor Tensor::scalar(DType dtype, double value) { return from_doubles(dtype, {}, {&value, 1}); }

Tensor Tensor::filled(DType dtype, Ints dims, double value) {
  const Tensor one = scalar(dtype, value);
  const size_t size = one.bytes().size();
  Buffer buffer(static_cast<size_t>(checked_count(dims)) * size);
  for (size_t at = 0; at < buffer.size(); at += size) std::memcpy(buffer.data() + at, one.bytes().data(), size);
  return {dtype, std::move(dims), std::move(buffer).freeze()};
}

Tensor Tensor::list(const Ints& values) {
  return from_ints(DType::Int64, {static_cast<int64_t>(values.size())}, values);
}

std::span<const std::string> Tensor::strings() const { return strings_ ? *strings_ : std::span<const std::string>(); }

double Tensor::at(int64_t index) const {
  if (index < 0 || index >= count_) fail("a constant {}{} has no element {}", name_of(dtype_), list_text(dims_), index);
  switch (dtype_) {
    case DType::Float32:
      return raw<float>(index);
    case DType::Float64:
      return raw<double>(index);
    case DType::Float16:
      return half_to_float(raw<uint16_t>(index));
    case DType::BFloat16:
      return bfloat_to_float(raw<uint16_t>(index));
    case DType::UInt64:
      return static_cast<double>(raw<uint64_t>(index));
    default:
      return static_cast<double>(int_at(index));
  }
}

int64_t Tensor::int_at(int64_t index) const {
  if (index < 0 || index >= count_) fail("a constant {}{} has no element {}", name_of(dtype_), list_text(dims_), index);
  switch (dtype_) {
    case DType::Int64:
    case DType::UInt64:
      return raw<int64_t>(index);
    case DType::Int32:
      return raw<int32_t>(index);
    case DType::UInt32:
      return raw<uint32_t>(index);
    case DType::Int16:
      return raw<int16_t>(index);
    case DType::UInt16:
      return raw<uint16_t>(index);
    case DType::Int8:
      return raw<int8_t>(index);
    case DType::UInt8:
      return raw<uint8_t>(index);
    case DType::Bool:
      return static_cast<int64_t>(raw<uint8_t>(index) != 0);
    default:
      if (!is_float(dtype_)) fail("a {} constant was found where numbers are needed", name_of(dtype_));
      return to_integer(at(index));
  }
}

Ints Tensor::ints() const {
  Ints values;
  for (int64_t i = 0; i < count_; ++i) values.push_back(int_at(i));
  return values;
}

std::vector<double> Tensor::doubles() const {
  std::vector<double> values;
  if (is_numeric(dtype_)) values.reserve(static_cast<size_t>(count_));
  for (int64_t i = 0; i < count_; ++i) values.push_back(dtype_ == DType::Float32 ? raw<float>(i) : at(i));
  return values;
}

std::optional<double> Tensor::uniform_value() const {
  if (!is_numeric(dtype_) || count_ == 0) return std::nullopt;
  const double first = at(0);
  // Bytes that equal themselves one element on are all one element.
  const auto size = static_cast<size_t>(size_of(dtype_));
  if (std::memcmp(bytes_.data(), bytes_.data() + size, bytes_.size() - size) == 0) return first;
  if (first != 0) return std::nullopt;
  for (int64_t i = 1; i < count_; ++i) {  // zeros may differ in sign
    if (at(i) != 0) return std::nullopt;
  }
  return 0;
}

Tensor Tensor::reshaped(Ints dims) const {
  if (element_count(dims) != count_) fail("cannot reshape a constant {} to {}", list_text(dims_), list_text(dims));
  Tensor result = *this;
  result.dims_ = std::move(dims);
  return result;
}

Tensor Tensor::aligned() const {
  const auto size = static_cast<uintptr_t>(std::max(1, size_of(dtype_)));
  if (reinterpret_cast<uintptr_t>(bytes_.data()) % size == 0) return *this;
  return {dtype_, dims_, Bytes::copy_of(bytes_.data(), bytes_.size())};
}

uint64_t Tensor::hash() const {
  constexpr size_t kSample = 512;
  const std::hash<std::string_view> hash_text;
  auto seed = static_cast<uint64_t>(dtype_);
  for (const int64_t dim : dims_) seed = mix(seed, static_cast<uint64_t>(dim));
  for (const std::string& element : strings()) seed = mix(seed, hash_text(element));
  const std::string_view all = bytes_.view();
  if (all.size() <= 8 * kSample) return mix(seed, hash_text(all));
  return mix(mix(seed, hash_text(all.substr(0, kSample))), hash_text(all.substr(all.size() - kSample)));
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || dims_ != other.dims_ || bytes_.size() != other.bytes_.size()) return false;
  if (dtype_ == DType::String) return std::equal(strings().begin(), strings().end(), other.strings().begin());
  return bytes_.data() == other.bytes_.data() || bytes_.view() == other.bytes_.view();
}

}  // namespace onnxvet::ir
