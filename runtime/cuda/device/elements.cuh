#pragma once

#include <cstring>
#include <type_traits>

#include "runtime/cuda/device/launch.cuh"
#include "runtime/cuda/device/tensor.h"

// Kernels compute in float, double or int64_t, and convert as they load and store.
namespace onnxvet::cuda {

namespace elements {

inline ONNXVET_ANYWHERE float from_half(uint16_t bits) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  return ir::half_to_float(bits);
#endif
}

inline ONNXVET_ANYWHERE uint16_t to_half(float value) {
#ifdef __CUDA_ARCH__
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  return ir::float_to_half(value);
#endif
}

template <class To, class From>
ONNXVET_ANYWHERE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

inline ONNXVET_ANYWHERE uint16_t to_bfloat(float value) {
  const auto bits = same_bits<uint32_t>(value);
  return value != value ? 0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

template <class Stored>
ONNXVET_ANYWHERE Stored& at(View view, int64_t index) {
  return static_cast<Stored*>(view.data)[index];
}

// Out of line, so that each kernel holds one copy.
template <class T>
__noinline__ ONNXVET_ANYWHERE T load_any(View view, int64_t index) {
  // clang-format off
  switch (view.dtype) {
    case DType::Float16: return static_cast<T>(from_half(at<uint16_t>(view, index)));
    case DType::BFloat16: return static_cast<T>(same_bits<float>(uint32_t{at<uint16_t>(view, index)} << 16));
    case DType::Float32: return static_cast<T>(at<float>(view, index));
    case DType::Float64: return static_cast<T>(at<double>(view, index));
    case DType::Int8: return at<int8_t>(view, index);
    case DType::Int16: return at<int16_t>(view, index);
    case DType::Int32: return at<int32_t>(view, index);
    case DType::Int64: return at<int64_t>(view, index);
    case DType::UInt8: return at<uint8_t>(view, index);
    case DType::UInt16: return at<uint16_t>(view, index);
    case DType::UInt32: return at<uint32_t>(view, index);
    case DType::UInt64: return at<uint64_t>(view, index);
    default: return at<uint8_t>(view, index) != 0;
  }
  // clang-format on
}

template <class T>
__noinline__ ONNXVET_ANYWHERE void store_any(View view, int64_t index, T value) {
  const auto whole = static_cast<int64_t>(value);  // narrower integers wrap, as they do on the CPU
  // clang-format off
  switch (view.dtype) {
    case DType::Float16: at<uint16_t>(view, index) = to_half(static_cast<float>(value)); break;
    case DType::BFloat16: at<uint16_t>(view, index) = to_bfloat(static_cast<float>(value)); break;
    case DType::Float32: at<float>(view, index) = static_cast<float>(value); break;
    case DType::Float64: at<double>(view, index) = static_cast<double>(value); break;
    case DType::Int8: case DType::UInt8: at<uint8_t>(view, index) = whole; break;
    case DType::Int16: case DType::UInt16: at<uint16_t>(view, index) = whole; break;
    case DType::Int32: case DType::UInt32: at<uint32_t>(view, index) = whole; break;
    case DType::Int64: at<int64_t>(view, index) = whole; break;
    case DType::UInt64: at<uint64_t>(view, index) = value < 0 ? whole : static_cast<uint64_t>(value); break;
    default: at<uint8_t>(view, index) = value != 0;
  }
  // clang-format on
}

template <class T>
constexpr DType kNative = std::is_same_v<T, float>    ? DType::Float32
                          : std::is_same_v<T, double> ? DType::Float64
                                                      : DType::Int64;

}  // namespace elements

template <class T = float>
ONNXVET_ANYWHERE T load(View view, int64_t index) {
  return view.dtype == elements::kNative<T> ? elements::at<T>(view, index) : elements::load_any<T>(view, index);
}

template <class T>
ONNXVET_ANYWHERE void store(View view, int64_t index, T value) {
  if (view.dtype == elements::kNative<T>) {
    elements::at<T>(view, index) = value;
  } else {
    elements::store_any(view, index, value);
  }
}

// Copies one element of `size` bytes, whatever it means.
inline ONNXVET_ANYWHERE void move(int size, void* to, int64_t to_index, const void* from, int64_t from_index) {
  if (size == 4) {
    static_cast<uint32_t*>(to)[to_index] = static_cast<const uint32_t*>(from)[from_index];
  } else if (size == 8) {
    static_cast<uint64_t*>(to)[to_index] = static_cast<const uint64_t*>(from)[from_index];
  } else if (size == 2) {
    static_cast<uint16_t*>(to)[to_index] = static_cast<const uint16_t*>(from)[from_index];
  } else {
    static_cast<uint8_t*>(to)[to_index] = static_cast<const uint8_t*>(from)[from_index];
  }
}

// Both pass a NaN on.
template <class T>
ONNXVET_ANYWHERE T larger(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
ONNXVET_ANYWHERE T smaller(T a, T b) {
  return a < b || a != a ? a : b;
}

// A position split as `high * size + low`.
struct Split {
  int64_t high;
  int64_t low;
};

inline ONNXVET_ANYWHERE Split split(int64_t position, int64_t size) {
  const int64_t high = Indexer::quotient(position, size);
  return {high, position - (high * size)};
}

// Calls `function` with a zero of the type in which `dtype` is computed.
template <class Function>
void with_compute_type(DType dtype, Function function) {
  if (dtype == DType::Float64) return function(double{});
  if (ir::is_float(dtype)) return function(float{});
  return function(int64_t{});
}

// For kernels that exist only in float.
inline void support_only_float(const Tensor& x) {
  support_only(ir::is_float(x.dtype()) && x.dtype() != DType::Float64, "a type other than float, float16 and bfloat16");
}

}  // namespace onnxvet::cuda
