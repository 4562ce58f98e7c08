#pragma once

#include <cstdint>
#include <string_view>

namespace onnxvet::ir {

// The numbers are ONNX's TensorProto.DataType. A newer model may hold one that is not listed.
enum class DType : int32_t {
  Undefined = 0,
  Float32,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Float64,
  UInt32,
  UInt64,
  Complex64,
  Complex128,
  BFloat16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  UInt4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  UInt2,
  Int2,
  Float6E2M3,
  Float6E3M2,
};

// As ONNX's text format spells it: "float", "int64".
std::string_view name_of(DType type);
// 0 for String and for types that we do not know.
int bits_of(DType type);
// Bytes per element, or 0 where an element is not a whole number of bytes.
inline int size_of(DType type) { return bits_of(type) / 8; }
// Float16, BFloat16, Float32 or Float64.
bool is_float(DType type);
// Signed or unsigned, of 8 to 64 bits.
bool is_integer(DType type);
bool is_unsigned(DType type);
// A float, an integer or Bool: the types that Tensor::at converts.
inline bool is_numeric(DType type) { return is_float(type) || is_integer(type) || type == DType::Bool; }

// Of a float type. Any other gives Float64's.
double largest_finite(DType type);

// Both narrowing conversions round to nearest even.
float half_to_float(uint16_t bits);
uint16_t float_to_half(float value);
float bfloat_to_float(uint16_t bits);
uint16_t float_to_bfloat(float value);

}  // namespace onnxvet::ir
