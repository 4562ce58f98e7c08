// Codes of a few bits, packed into words.
#include <bit>

#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/elementwise.h"
#include "runtime/cuda/kernels/gguf.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

// A row of codes is cut into groups. Each group is the digits of one number, and the numbers follow each other in a
// stream of bits. The lowest digit and the lowest bit come first.
struct Layout {
  int64_t radix;
  int64_t group_size;
  int64_t group_bits;
  int64_t word_bits;
  int64_t codes;  // in a row
  int64_t words;
  int64_t stride;  // between neighbours in a row
};

int64_t divide_rounding_up(int64_t a, int64_t b) { return (a / b) + (a % b != 0); }

Layout read_layout(const Call& call, int64_t axis, int64_t codes, DType word_type) {
  require(word_type == DType::UInt8 || word_type == DType::UInt32, "the words must be uint8 or uint32");
  const int64_t bits = call.int_or("bits", 0);
  require(bits >= 0 && bits <= 8 && codes >= 0, "the bits or the count are out of range");
  Layout layout{.radix = bits > 0 ? int64_t{1} << bits : call.int_or("radix", 0),
                .group_size = bits > 0 ? 1 : call.int_or("group_size", 0),
                .word_bits = ir::bits_of(word_type),
                .codes = codes,
                .stride = product(call.input(0).dims(), axis + 1)};
  require(layout.radix >= 2 && layout.radix <= 256 && layout.group_size > 0 && layout.group_size < 64,
          "the radix or the group size is out of range");
  const int64_t numbers = product(Dims(layout.group_size, layout.radix));
  layout.group_bits = std::bit_width(static_cast<uint64_t>(numbers - 1));
  layout.words =
      divide_rounding_up(product({divide_rounding_up(codes, layout.group_size), layout.group_bits}), layout.word_bits);
  return layout;
}

struct Packer {
  ONNXVET_ANYWHERE uint64_t number(int64_t row_start, int64_t group) const {
    const int64_t first = group * layout.group_size;
    uint64_t value = 0;
#pragma unroll 1
    for (int64_t i = smaller(first + layout.group_size, layout.codes) - 1; i >= first; --i) {
      value = (value * layout.radix) + codes[row_start + (i * layout.stride)];
    }
    return value;
  }

  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [rest, column] = split(position, layout.stride);
    const auto [row, word] = split(rest, layout.words);
    const int64_t row_start = (row * layout.codes * layout.stride) + column;
    int64_t value = 0;
#pragma unroll 1
    for (int64_t bit = 0; bit < layout.word_bits; ++bit) {
      const auto [group, place] = split((word * layout.word_bits) + bit, layout.group_bits);
      value |= static_cast<int64_t>((number(row_start, group) >> place) & 1) << bit;
    }
    store(words, position, value);
  }

  Layout layout;
  const uint8_t* codes;
  View words;
};

struct Unpacker {
  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [rest, column] = split(position, layout.stride);
    const auto [row, code] = split(rest, layout.codes);
    const auto [group, digit] = split(code, layout.group_size);
    int64_t number = 0;
#pragma unroll 1
    for (int64_t bit = 0; bit < layout.group_bits; ++bit) {
      const auto [word, place] = split((group * layout.group_bits) + bit, layout.word_bits);
      number |= ((load<int64_t>(words, (((row * layout.words) + word) * layout.stride) + column) >> place) & 1) << bit;
    }
    for (int64_t i = 0; i < digit; ++i) number /= layout.radix;
    codes[position] = static_cast<uint8_t>(number % layout.radix);
  }

  Layout layout;
  View words;
  uint8_t* codes;
};

Dims with_size(Dims dims, int64_t axis, int64_t size) {
  dims[axis] = size;
  return dims;
}

void pack(const Call& call) {
  const Tensor& x = call.input(0);
  require(x.dtype() == DType::UInt8, "the codes must be uint8");
  const int64_t axis = resolve_axis(call.int_or("axis", -1), x.rank());
  const DType word_type = call.dtype_or("output_type", DType::UInt8);
  const Layout layout = read_layout(call, axis, x.dim(axis), word_type);
  const Tensor y(word_type, with_size(x.dims(), axis, layout.words), x.place());
  for_each(y.place(), y.count(), Packer{layout, x.data<uint8_t>(y.place()), y.view(y.place())});
  call.give(y);
}

void unpack(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = resolve_axis(call.int_or("axis", -1), x.rank());
  const Layout layout = read_layout(call, axis, call.input(1).only_int(), x.dtype());
  require(x.dim(axis) == layout.words, "the number of words does not fit the count");
  const Tensor y(DType::UInt8, with_size(x.dims(), axis, layout.codes), x.place());
  for_each(y.place(), y.count(), Unpacker{layout, x.view(y.place()), y.data<uint8_t>(y.place())});
  call.give(y);
}

void dequantize_packed(const Call& call) {
  const Tensor values = decode_gguf(call.input(0), call.string_or("format", ""), call.ints_or("shape"));
  call.give(cast(values, call.dtype_or("output_dtype", DType::Float32)));
}

}  // namespace

Operators packing_operators() {
  return {
      {"DequantizePacked", dequantize_packed, "the formats iq1, iq2 and iq3, which have codebooks"},
      {"Pack", pack},
      {"Unpack", unpack},
  };
}

}  // namespace onnxvet::cuda
