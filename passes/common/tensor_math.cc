#include "passes/common/tensor_math.h"

#include <cmath>
#include <cstring>

#include "ir/halves.h"
#include "passes/common/row_walker.h"
#include "passes/common/tensor_layout.h"

namespace onnxvet::passes {
namespace {

using ir::DType;
using ir::Ints;
using ir::Tensor;

// Fills a new tensor in order, converting each element.
class Writer {
 public:
  Writer(DType dtype, Ints dims)
      : dtype_(dtype),
        dims_(std::move(dims)),
        size_(ir::size_of(dtype)),
        buffer_(ir::element_count(dims_).value() * size_),
        next_(buffer_.data()) {}

  void put(double value) {
    switch (dtype_) {
      case DType::Float32:
        return put_raw(static_cast<float>(value));
      case DType::Float64:
        return put_raw(value);
      case DType::Float16:
        return put_raw(ir::float_to_half(static_cast<float>(value)));
      case DType::BFloat16:
        return put_raw(ir::float_to_bfloat(static_cast<float>(value)));
      case DType::Bool:
        return put_raw(value != 0);
      default:
        if (value >= 0x1p63 && value < 0x1p64) return put(static_cast<int64_t>(static_cast<uint64_t>(value)));
        return put(value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) : int64_t{0});
    }
  }

  void put(int64_t value) {
    if (dtype_ == DType::Float32) return put_raw(static_cast<float>(value));  // through double it would round twice
    if (!ir::is_integer(dtype_)) return put(static_cast<double>(value));
    std::memcpy(next_, &value, size_);  // little-endian, so this wraps
    next_ += size_;
  }

  Tensor finish() && { return {dtype_, std::move(dims_), std::move(buffer_).freeze()}; }

 private:
  template <class T>
  void put_raw(T value) {
    std::memcpy(next_, &value, sizeof value);
    next_ += sizeof value;
  }

  DType dtype_;
  Ints dims_;
  int64_t size_;
  Buffer buffer_;
  std::byte* next_;
};

// Whole models take this way, so it is quick.
Tensor as_halves(const Tensor& source) {
  Buffer halves(source.count() * sizeof(uint16_t));
  ir::narrow_to_halves({source.bytes().data(), source.bytes().size()}, halves.as<uint16_t>());
  return {DType::Float16, source.dims(), std::move(halves).freeze()};
}

int64_t bits_at(const Tensor& tensor, int64_t index) {
  return ir::is_integer(tensor.dtype()) && ir::size_of(tensor.dtype()) == 8 ? tensor.raw<int64_t>(index)
                                                                            : tensor.int_at(index);
}

RowWalker walk_both(const Tensor& a, const Tensor& b, const Ints& dims) {
  return {dims, broadcast_strides(a.dims(), dims), broadcast_strides(b.dims(), dims)};
}

// `function` gets the index of an element of `a`, and of `b`.
template <class Function>
Tensor zip(const Tensor& a, const Tensor& b, DType to, Function function) {
  const Ints dims = broadcast_dims(a.dims(), b.dims()).value();
  Writer writer(to, dims);
  if (a.count() == 0 || b.count() == 0) return std::move(writer).finish();
  RowWalker walker = walk_both(a, b, dims);
  const RowWalker::Axis row = walker.row();
  do {
    for (int64_t i = 0; i < row.size; ++i) {
      writer.put(function(walker.offset(0) + (i * row.strides[0]), walker.offset(1) + (i * row.strides[1])));
    }
  } while (walker.next());
  return std::move(writer).finish();
}

// Explicit vectors, because compilers do not vectorize a loop of unknown length at -O2.
using Floats = float __attribute__((vector_size(16)));
constexpr int64_t kLanes = sizeof(Floats) / sizeof(float);

template <class T>
T load(const std::byte* row, int64_t index) {
  T value;
  std::memcpy(&value, row + (index * sizeof(float)), sizeof value);
  return value;
}

Floats load_lanes(const std::byte* row, int64_t index, int64_t stride) {
  if (stride == 1) return load<Floats>(row, index);
  const auto value = load<float>(row, 0);
  return Floats{value, value, value, value};
}

template <class Function>
Tensor zip_float32(const Tensor& a, const Tensor& b, Function function) {
  const Ints dims = broadcast_dims(a.dims(), b.dims()).value();
  if (a.count() == 0 || b.count() == 0) return {DType::Float32, dims, Bytes()};
  Buffer buffer(ir::element_count(dims).value() * sizeof(float));
  float* to = buffer.as<float>().data();
  RowWalker walker = walk_both(a, b, dims);
  const int64_t size = walker.row().size;
  const auto [a_stride, b_stride] = walker.row().strides;  // each 0 or 1
  do {
    const std::byte* a_row = a.bytes().data() + (walker.offset(0) * sizeof(float));
    const std::byte* b_row = b.bytes().data() + (walker.offset(1) * sizeof(float));
    int64_t i = 0;
    for (; i + kLanes <= size; i += kLanes) {
      const Floats lanes = function(load_lanes(a_row, i, a_stride), load_lanes(b_row, i, b_stride));
      std::memcpy(to + i, &lanes, sizeof lanes);
    }
    for (; i < size; ++i) to[i] = function(load<float>(a_row, i * a_stride), load<float>(b_row, i * b_stride));
    to += size;
  } while (walker.next());
  return {DType::Float32, dims, std::move(buffer).freeze()};
}

template <class Function>
Tensor combine_floats(const Tensor& a, const Tensor& b, Function function) {
  if (a.dtype() == DType::Float32) return zip_float32(a, cast(b, DType::Float32), function);
  return zip_floats(a, b, a.dtype(), function);
}

Tensor combine_ints(Arithmetic operation, const Tensor& a, const Tensor& b) {
  const bool is_unsigned = ir::is_unsigned(a.dtype());
  return zip(a, b, a.dtype(), [&](int64_t i, int64_t j) {
    const auto x = static_cast<uint64_t>(bits_at(a, i));
    const auto y = static_cast<uint64_t>(bits_at(b, j));
    if (operation == Arithmetic::Add) return static_cast<int64_t>(x + y);
    if (operation == Arithmetic::Sub) return static_cast<int64_t>(x - y);
    if (operation == Arithmetic::Mul) return static_cast<int64_t>(x * y);
    if (y == 0) return int64_t{0};
    if (is_unsigned) return static_cast<int64_t>(x / y);
    if (y == UINT64_MAX) return static_cast<int64_t>(0 - x);  // INT64_MIN / -1 would trap
    return static_cast<int64_t>(x) / static_cast<int64_t>(y);
  });
}

// Whether no element has all of the exponent's bits set.
template <class Bits>
bool exponents_are_finite(const Tensor& tensor, Bits exponent) {
  constexpr int64_t kBlock = 64;  // a fixed length, so that the loop is vectorized
  const std::byte* data = tensor.bytes().data();
  int64_t i = 0;
  for (; i + kBlock <= tensor.count(); i += kBlock) {
    Bits found = 0;
    for (int64_t j = 0; j < kBlock; ++j) {
      Bits bits;
      std::memcpy(&bits, data + ((i + j) * sizeof bits), sizeof bits);
      found |= static_cast<Bits>((bits & exponent) == exponent);
    }
    if (found != 0) return false;
  }
  for (; i < tensor.count(); ++i) {
    if ((tensor.raw<Bits>(i) & exponent) == exponent) return false;
  }
  return true;
}

}  // namespace

Tensor combine(Arithmetic operation, const Tensor& a, const Tensor& b) {
  if (!ir::is_float(a.dtype())) return combine_ints(operation, a, b);
  if (operation == Arithmetic::Add) return combine_floats(a, b, [](auto x, auto y) { return x + y; });
  if (operation == Arithmetic::Sub) return combine_floats(a, b, [](auto x, auto y) { return x - y; });
  if (operation == Arithmetic::Mul) return combine_floats(a, b, [](auto x, auto y) { return x * y; });
  return combine_floats(a, b, [](auto x, auto y) { return x / y; });
}

Tensor cast(const Tensor& source, DType to) {
  if (source.dtype() == to) return source;
  if (source.dtype() == DType::Float32 && to == DType::Float16) return as_halves(source);
  Writer writer(to, source.dims());
  if (ir::is_float(source.dtype())) {
    for (int64_t i = 0; i < source.count(); ++i) writer.put(source.at(i));
  } else if (source.dtype() == DType::UInt64 && ir::is_float(to)) {
    for (int64_t i = 0; i < source.count(); ++i) writer.put(static_cast<double>(source.raw<uint64_t>(i)));
  } else {
    for (int64_t i = 0; i < source.count(); ++i) writer.put(bits_at(source, i));
  }
  return std::move(writer).finish();
}

Tensor map_floats(const Tensor& source, DType to, const std::function<double(double)>& function) {
  Writer writer(to, source.dims());
  for (int64_t i = 0; i < source.count(); ++i) writer.put(function(source.at(i)));
  return std::move(writer).finish();
}

Tensor map_ints(const Tensor& source, DType to, const std::function<int64_t(int64_t)>& function) {
  Writer writer(to, source.dims());
  for (int64_t i = 0; i < source.count(); ++i) writer.put(function(bits_at(source, i)));
  return std::move(writer).finish();
}

Tensor zip_floats(const Tensor& a, const Tensor& b, DType to, double (*function)(double, double)) {
  return zip(a, b, to, [&](int64_t i, int64_t j) { return function(a.at(i), b.at(j)); });
}

Tensor zip_ints(const Tensor& a, const Tensor& b, DType to, int64_t (*function)(int64_t, int64_t)) {
  return zip(a, b, to, [&](int64_t i, int64_t j) { return function(bits_at(a, i), bits_at(b, j)); });
}

bool all_of(const Tensor& tensor, const std::function<bool(double)>& predicate) {
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (!predicate(tensor.at(i))) return false;
  }
  return true;
}

bool all_finite(const Tensor& tensor) {
  if (tensor.dtype() == DType::Float32) return exponents_are_finite<uint32_t>(tensor, 0x7f800000);
  if (tensor.dtype() == DType::Float16) return exponents_are_finite<uint16_t>(tensor, 0x7c00);
  return !ir::is_float(tensor.dtype()) || all_of(tensor, [](double x) { return std::isfinite(x); });
}

}  // namespace onnxvet::passes
