#include "validate/inputs/values.h"

#include <algorithm>
#include <cmath>

namespace onnxvet::validate {
namespace {

constexpr double kLargestModestInteger = 256;
// As far as a long context goes.
constexpr double kLargestWideInteger = 4096;
constexpr double kLargestTimeStep = 1000;

// SplitMix64. The standard's distributions differ between libraries.
class Random {
 public:
  Random(uint64_t seed, std::string_view name) : state_(seed) {
    for (const char c : name) state_ = next() + static_cast<unsigned char>(c);
  }
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  uint64_t state_;
};

size_t count_of(const ir::Ints& dims) { return static_cast<size_t>(ir::element_count(dims).value_or(0)); }

// No row is all 0, since attention over nothing gives NaN. As with a tokenizer, the longest row of a batch is whole.
ir::Ints random_mask(const ir::Ints& dims, Style style, Random& random) {
  constexpr double kShareOfOnes = 0.75;
  ir::Ints values(count_of(dims));
  const size_t length = dims.empty() ? 1 : static_cast<size_t>(dims.back());
  const bool is_padded = style == Style::Lifelike || style == Style::Signed;
  for (size_t start = 0; start < values.size(); start += length) {
    const bool is_longest = start == 0 && values.size() > length;
    const size_t padding =
        is_longest ? 0 : std::min(length - 1, 1 + static_cast<size_t>(random.unit() * static_cast<double>(length) / 2));
    for (size_t i = 0; i < length; ++i) {
      const size_t from_padded_end = style == Style::Lifelike ? length - 1 - i : i;
      values[start + i] = is_padded ? from_padded_end >= padding : i == 0 || random.unit() < kShareOfOnes;
    }
  }
  return values;
}

// Each row counts up: from the end of the past, or from as far out as the model goes.
ir::Ints positions(const ir::Ints& dims, Purpose purpose, const Draw& draw, Random& random) {
  const int64_t length = dims.empty() ? 1 : dims.back();
  const int64_t limit = purpose.rows > 0 ? purpose.rows : static_cast<int64_t>(kLargestWideInteger);
  ir::Ints values(count_of(dims));
  for (int64_t start = 0; start < std::ssize(values); start += length) {
    const auto far = static_cast<int64_t>(static_cast<double>(limit - length) * (1 - (random.unit() / 8)));
    const int64_t first = draw.style == Style::Lifelike ? std::max<int64_t>(far, 0) : draw.past_length;
    for (int64_t i = 0; i < length; ++i) values[start + i] = (first + i) % limit;
  }
  return values;
}

// Every order of magnitude is as likely as another.
ir::Ints spread_integers(const ir::Ints& dims, double end, bool either_sign, Random& random) {
  ir::Ints values(count_of(dims));
  for (int64_t& value : values) {
    value = static_cast<int64_t>(std::pow(end + 1, values.size() == 1 ? (1 + random.unit()) / 2 : random.unit())) - 1;
    if (either_sign && random.unit() < 0.5) value = -value;
  }
  // Ids with a meaning of their own, such as that for padding, are the smallest.
  constexpr size_t kSpecialIds = 4;
  for (size_t id = 0; id < kSpecialIds && values.size() > 2 * kSpecialIds; ++id)
    values[(2 * id) + 1] = static_cast<int64_t>(id);
  return values;
}

bool is_image(const ir::Ints& dims) {
  constexpr int64_t kSmallestSide = 16;
  return dims.size() == 4 && dims[1] <= 4 && std::min(dims[2], dims[3]) >= kSmallestSide;
}

// Trained detectors find nothing in noise. They answer to edges: here, bands of short dark strokes on a light ground.
std::vector<double> stroked_images(const ir::Ints& dims, Random& random) {
  constexpr int64_t kBand = 12;
  constexpr int64_t kPixelsPerStroke = 50;
  const auto between = [&](double low, double high) { return low + (random.unit() * (high - low)); };
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random.unit() * static_cast<double>(end)); };
  const int64_t height = dims[2];
  const int64_t width = dims[3];
  std::vector<double> values;
  for (int64_t image = 0; image < dims[0]; ++image) {
    std::vector<double> ink(height * width, NAN);
    for (int64_t stroke = 0; stroke < height * width / kPixelsPerStroke; ++stroke) {
      const int64_t top = below(height);
      const int64_t left = below(width);
      const int64_t length = 3 + below(7);
      const bool upright = random.unit() < 0.5;
      const double shade = between(-0.95, -0.3);
      for (int64_t y = top; top / kBand % 2 == 1 && y < std::min(height, top + (upright ? length : 2)); ++y) {
        std::fill_n(ink.begin() + (y * width) + left, std::min(width - left, upright ? 2 : length), shade);
      }
    }
    for (int64_t channel = 0; channel < dims[1]; ++channel) {
      const double ground = between(0.5, 0.95);
      for (const double shade : ink) values.push_back((std::isnan(shade) ? ground : shade) + between(-0.05, 0.05));
    }
  }
  return values;
}

ir::Tensor float_data(const ir::Value& input, const ir::Ints& dims, const Draw& draw) {
  Random random(draw.seed, input.name);
  if (draw.style == Style::Lifelike && is_image(dims))
    return ir::Tensor::from_doubles(input.declared->dtype, dims, stroked_images(dims, random));
  Range range{-1, 1};
  if (draw.style == Style::Positive) range = {0.05, 1};
  if (draw.style == Style::Large) range = {-16, 16};
  if (draw.style == Style::Pixels) range = {0, 255};
  return random_tensor(input.declared->dtype, dims, range, draw.seed, input.name);
}

ir::Tensor other_data(const ir::Value& input, const ir::Ints& dims, const Draw& draw) {
  const ir::DType dtype = input.declared->dtype;
  if (ir::is_integer(dtype) && ir::size_of(dtype) > 1 && draw.style < Style::Plain) {
    Random random(draw.seed, input.name);
    const double end = draw.style == Style::Lifelike ? kLargestWideInteger : kLargestModestInteger;
    return ir::Tensor::from_ints(
        dtype, dims, spread_integers(dims, end, draw.style == Style::Signed && !ir::is_unsigned(dtype), random));
  }
  Range range{0, 1};
  if (dtype == ir::DType::UInt8) range = {0, 255};
  if (dtype == ir::DType::Int8) range = {-128, 127};
  return random_tensor(dtype, dims, draw.style == Style::Positive ? Range{1, 1} : range, draw.seed, input.name);
}

}  // namespace

ir::Tensor random_tensor(ir::DType dtype, const ir::Ints& dims, Range range, uint64_t seed, std::string_view name) {
  Random random(seed, name);
  const auto count = static_cast<size_t>(ir::element_count(dims).value_or(0));
  if (dtype == ir::DType::String) {
    std::vector<std::string> words(count);
    for (std::string& word : words) word = std::to_string(static_cast<int>(random.unit() * 10));
    return {dims, std::move(words)};
  }
  if (!ir::is_numeric(dtype)) {
    // Bytes below 64 are small finite numbers in every such type.
    std::string bytes(((count * static_cast<size_t>(ir::bits_of(dtype))) + 7) / 8, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random.unit() * 64);
    return {dtype, dims, Bytes::from_string(std::move(bytes))};
  }
  const bool whole = !ir::is_float(dtype);
  const double width = range.high - range.low + (whole ? 1 : 0);
  std::vector<double> values(count);
  for (double& value : values) {
    value = range.low + (random.unit() * width);
    if (whole) value = std::floor(value);
  }
  return ir::Tensor::from_doubles(dtype, dims, values);
}

ir::Tensor draw_input(const ir::Value& input, Purpose purpose, const ir::Ints& dims, const Draw& draw) {
  const ir::DType dtype = input.declared->dtype;
  const auto uniform = [&](double low, double high) {
    return random_tensor(dtype, dims, {low, high}, draw.seed, input.name);
  };
  Random random(draw.seed, input.name);
  switch (purpose.kind) {
    case Purpose::Kind::Mask:
      return ir::Tensor::from_ints(dtype, dims,
                                   random_mask(dims, draw.right_padded ? Style::Lifelike : draw.style, random));
    case Purpose::Kind::Length:
      return ir::Tensor::filled(dtype, dims, static_cast<double>(draw.sequence_length));
    case Purpose::Kind::Index:
      return uniform(
          0, static_cast<double>(std::min<int64_t>(purpose.rows - 1, ir::size_of(dtype) == 1 ? 127 : INT32_MAX)));
    case Purpose::Kind::Position:
      return ir::Tensor::from_ints(dtype, dims, positions(dims, purpose, draw, random));
    case Purpose::Kind::Count:
      return draw.style < Style::Plain ? uniform(1, 4) : other_data(input, dims, draw);
    case Purpose::Kind::Setting:
      return uniform(0.5, 1);
    case Purpose::Kind::TimeStep:
      return draw.style == Style::Lifelike ? uniform(kLargestTimeStep / 2, kLargestTimeStep) : uniform(0.5, 1);
    case Purpose::Kind::UsesCache:
      return ir::Tensor::filled(dtype, dims, draw.has_empty_input ? 0 : 1);
    case Purpose::Kind::Data:
      break;
  }
  return ir::is_float(dtype) ? float_data(input, dims, draw) : other_data(input, dims, draw);
}

}  // namespace onnxvet::validate
