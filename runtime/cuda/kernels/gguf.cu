#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/gguf.h"

// Each thread decodes one element of one block. The layouts are those of ONNX's DequantizePacked.
namespace onnxvet::cuda {
namespace {

// clang-format off
enum class Format : uint8_t {
  Q1_0, Q2_0, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q8_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, Q8_K,
  IQ4_NL, IQ4_XS, TQ1_0, TQ2_0, MXFP4, NVFP4,
};

struct Description {
  std::string_view name;
  Format format;
  int64_t elements;  // of a block
  int64_t bytes;
};

constexpr Description kFormats[] = {
    {"gguf:q1_0", Format::Q1_0, 128, 18},     {"gguf:q2_0", Format::Q2_0, 64, 18},
    {"gguf:q4_0", Format::Q4_0, 32, 18},      {"gguf:q4_1", Format::Q4_1, 32, 20},
    {"gguf:q5_0", Format::Q5_0, 32, 22},      {"gguf:q5_1", Format::Q5_1, 32, 24},
    {"gguf:q8_0", Format::Q8_0, 32, 34},      {"gguf:q8_1", Format::Q8_1, 32, 36},
    {"gguf:q2_k", Format::Q2_K, 256, 84},     {"gguf:q3_k", Format::Q3_K, 256, 110},
    {"gguf:q4_k", Format::Q4_K, 256, 144},    {"gguf:q5_k", Format::Q5_K, 256, 176},
    {"gguf:q6_k", Format::Q6_K, 256, 210},    {"gguf:q8_k", Format::Q8_K, 256, 292},
    {"gguf:iq4_nl", Format::IQ4_NL, 32, 18},  {"gguf:iq4_xs", Format::IQ4_XS, 256, 136},
    {"gguf:tq1_0", Format::TQ1_0, 256, 54},   {"gguf:tq2_0", Format::TQ2_0, 256, 66},
    {"gguf:mxfp4", Format::MXFP4, 32, 17},    {"gguf:nvfp4", Format::NVFP4, 64, 36},
};
// clang-format on

// Readers of a block's fields. `at` is a field's offset in bytes.
struct Block {
  ONNXVET_ANYWHERE int two_bytes(int at) const { return bytes[at] | (bytes[at + 1] << 8); }
  ONNXVET_ANYWHERE float half(int at) const { return elements::from_half(two_bytes(at)); }
  ONNXVET_ANYWHERE float single(int at) const {
    return elements::same_bits<float>(two_bytes(at) | (static_cast<uint32_t>(two_bytes(at + 2)) << 16));
  }
  ONNXVET_ANYWHERE int signed_byte(int at) const { return static_cast<int8_t>(bytes[at]); }
  // Code `index` of `width` bits. Each `run` bytes hold their lowest codes first, then the next ones up.
  ONNXVET_ANYWHERE int code(int at, int width, int run, int index) const {
    const int per_byte = 8 / width;
    const int byte = bytes[at + (index / (run * per_byte) * run) + (index % run)];
    return (byte >> (index / run % per_byte * width)) & ((1 << width) - 1);
  }

  const uint8_t* bytes;
};

ONNXVET_ANYWHERE int nonlinear_level(int code) {
  constexpr int8_t kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return kLevels[code];
}

ONNXVET_ANYWHERE int twice_float4(int code) {
  constexpr int8_t kMagnitudes[] = {0, 1, 2, 3, 4, 6, 8, 12};
  return code < 8 ? kMagnitudes[code] : -kMagnitudes[code - 8];
}

ONNXVET_ANYWHERE float half_of_unsigned_float8(int code) {
  if (code == 127) return 0;
  const int exponent = (code >> 3) & 15;
  return exponent == 0 ? ldexpf(code & 7, -10) : ldexpf(8 + (code & 7), exponent - 11);
}

ONNXVET_ANYWHERE float decode_q2_k(Block block, int i) {
  const int scales = block.bytes[i / 16];
  return (block.half(80) * (scales & 15) * block.code(16, 2, 32, i)) - (block.half(82) * (scales >> 4));
}

ONNXVET_ANYWHERE float decode_q3_k(Block block, int i) {
  const int scale = block.code(96, 4, 8, i / 16) + (16 * block.code(104, 2, 4, i / 16)) - 32;
  return block.half(108) * scale * (block.code(32, 2, 32, i) + (4 * block.code(0, 1, 32, i)) - 4);
}

// Q4_K and Q5_K have a scale and a minimum of six bits for each 32 elements. The last four borrow the top bits of the
// first four's bytes.
ONNXVET_ANYWHERE float with_six_bit_scales(Block block, int i, int code) {
  const uint8_t* packed = block.bytes + 4 + (i / 32 % 4);
  const int scale = i < 128 ? packed[0] & 63 : (packed[8] & 15) | (packed[0] >> 6 << 4);
  const int minimum = i < 128 ? packed[4] & 63 : (packed[8] >> 4) | (packed[4] >> 6 << 4);
  return (block.half(0) * scale * code) - (block.half(2) * minimum);
}

ONNXVET_ANYWHERE float decode_q6_k(Block block, int i) {
  const int code = block.code(0, 4, 64, i) + (16 * block.code(128, 2, 32, i));
  return block.half(208) * block.signed_byte(192 + (i / 16)) * (code - 32);
}

ONNXVET_ANYWHERE float decode_iq4_xs(Block block, int i) {
  const int scale = block.code(4, 4, 1, i / 32) + (16 * block.code(2, 2, 1, i / 32)) - 32;
  return block.half(0) * scale * nonlinear_level(block.code(8, 4, 16, i));
}

// A byte is a fraction whose digits in base 3 are the codes. They lie in runs of 32, 16 and 4 bytes.
ONNXVET_ANYWHERE float decode_tq1_0(Block block, int i) {
  const int start = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int run = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int within = i - (5 * start);
  int fraction = block.bytes[start + (within % run)];
  for (int digit = 0; digit < within / run; ++digit) fraction = fraction * 3 % 256;
  return block.half(52) * ((fraction * 3 / 256) - 1);
}

// clang-format off
ONNXVET_ANYWHERE float decode(Format format, Block block, int i) {
  switch (format) {
    case Format::Q1_0: return block.code(2, 1, 1, i) != 0 ? block.half(0) : -block.half(0);
    case Format::Q2_0: return block.half(0) * (block.code(2, 2, 1, i) - 1);
    case Format::Q4_0: return block.half(0) * (block.code(2, 4, 16, i) - 8);
    case Format::Q4_1: return (block.half(0) * block.code(4, 4, 16, i)) + block.half(2);
    case Format::Q5_0: return block.half(0) * (block.code(6, 4, 16, i) + (16 * block.code(2, 1, 1, i)) - 16);
    case Format::Q5_1: return (block.half(0) * (block.code(8, 4, 16, i) + (16 * block.code(4, 1, 1, i)))) + block.half(2);
    case Format::Q8_0: return block.half(0) * block.signed_byte(2 + i);
    case Format::Q8_1: return block.half(0) * block.signed_byte(4 + i);
    case Format::Q2_K: return decode_q2_k(block, i);
    case Format::Q3_K: return decode_q3_k(block, i);
    case Format::Q4_K: return with_six_bit_scales(block, i, block.code(16, 4, 32, i));
    case Format::Q5_K: return with_six_bit_scales(block, i, block.code(48, 4, 32, i) + (16 * block.code(16, 1, 32, i)));
    case Format::Q6_K: return decode_q6_k(block, i);
    case Format::Q8_K: return block.single(0) * block.signed_byte(4 + i);
    case Format::IQ4_NL: return block.half(0) * nonlinear_level(block.code(2, 4, 16, i));
    case Format::IQ4_XS: return decode_iq4_xs(block, i);
    case Format::TQ1_0: return decode_tq1_0(block, i);
    case Format::TQ2_0: return block.half(64) * (block.code(0, 2, 32, i) - 1);
    case Format::MXFP4: return ldexpf(1, block.bytes[0] - 128) * twice_float4(block.code(1, 4, 16, i));
    case Format::NVFP4: return half_of_unsigned_float8(block.bytes[i / 16]) * twice_float4(block.code(4, 4, 8, i));
  }
  return 0;
}
// clang-format on

struct Decoder {
  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [block, index] = split(position, block_elements);
    values[position] = decode(format, {bytes + (block * block_bytes)}, static_cast<int>(index));
  }

  Format format;
  int64_t block_elements;
  int64_t block_bytes;
  const uint8_t* bytes;
  float* values;
};

}  // namespace

Tensor decode_gguf(const Tensor& bytes, std::string_view format, const Dims& dims) {
  const auto* found = std::ranges::find(kFormats, format, &Description::name);
  support_only(found != std::end(kFormats), "this format");
  require(bytes.dtype() == DType::UInt8 && !dims.empty() && dims.back() % found->elements == 0 &&
              bytes.count() == product({product(dims) / found->elements, found->bytes}),
          "the bytes do not fit the shape and the format");
  Tensor values(DType::Float32, dims, bytes.place());
  const Place place = values.place();
  for_each(
      place, values.count(),
      Decoder{found->format, found->elements, found->bytes, bytes.data<uint8_t>(place), values.data<float>(place)});
  return values;
}

}  // namespace onnxvet::cuda
