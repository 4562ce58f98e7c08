#include "ir/dtype.h"

#include <array>
#include <bit>
#include <cfloat>
#include <cmath>

namespace onnxvet::ir {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

constexpr std::array<Description, 29> kDescriptions = {{
    {"undefined", 0},      {"float", 32},    {"uint8", 8},        {"int8", 8},           {"uint16", 16},
    {"int16", 16},         {"int32", 32},    {"int64", 64},       {"string", 0},         {"bool", 8},
    {"float16", 16},       {"double", 64},   {"uint32", 32},      {"uint64", 64},        {"complex64", 64},
    {"complex128", 128},   {"bfloat16", 16}, {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},     {"int4", 4},         {"float4e2m1", 4},     {"float8e8m0", 8},
    {"uint2", 2},          {"int2", 2},      {"float6e2m3", 6},   {"float6e3m2", 6},
}};

Description describe(DType type) {
  const auto index = static_cast<size_t>(type);
  return index < kDescriptions.size() ? kDescriptions[index] : Description{"unknown", 0};
}

uint32_t shift_rounding_to_even(uint32_t bits, int shift) {
  return (bits + ((1U << (shift - 1)) - 1) + ((bits >> shift) & 1U)) >> shift;
}

}  // namespace

std::string_view name_of(DType type) { return describe(type).name; }

int bits_of(DType type) { return describe(type).bits; }

bool is_float(DType type) {
  return type == DType::Float32 || type == DType::Float16 || type == DType::Float64 || type == DType::BFloat16;
}

double largest_finite(DType type) {
  if (type == DType::Float16) return 0x1.ffcp15;
  if (type == DType::BFloat16) return 0x1.fep127;
  return type == DType::Float32 ? FLT_MAX : DBL_MAX;
}

bool is_unsigned(DType type) {
  return type == DType::UInt8 || type == DType::UInt16 || type == DType::UInt32 || type == DType::UInt64;
}

bool is_integer(DType type) {
  return type == DType::Int64 || type == DType::Int32 || type == DType::Int16 || type == DType::Int8 ||
         is_unsigned(type);
}

float half_to_float(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = (bits & 0x7FFFU) << 13;
  if ((bits & 0x7C00U) == 0x7C00U) return std::bit_cast<float>(sign | magnitude | 0x7F800000U);
  // The product moves the exponent from half's bias to float's, and normalizes subnormals.
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F));
}

uint16_t float_to_half(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000U;
  const float magnitude = std::fabs(value);
  uint32_t bits = 0;
  if (std::isnan(value)) {
    bits = 0x7E00U | ((std::bit_cast<uint32_t>(value) >> 13) & 0x3FFU);  // the processor keeps these bits too
  } else if (magnitude >= 65520.0F) {
    bits = 0x7C00U;
  } else if (magnitude < 0x1p-14F) {
    bits = static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else {
    bits = shift_rounding_to_even(std::bit_cast<uint32_t>(magnitude) - (112U << 23), 13);
  }
  return static_cast<uint16_t>(sign | bits);
}

float bfloat_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t float_to_bfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>(std::isnan(value) ? (bits >> 16) | 0x40U : shift_rounding_to_even(bits, 16));
}

}  // namespace onnxvet::ir
