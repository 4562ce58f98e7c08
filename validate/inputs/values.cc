#include "validate/inputs/values.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "ir/ops/traits.h"

namespace onnxvet::validate {
namespace {

constexpr size_t kMostReadersFollowed = 256;
constexpr int64_t kLargestSetting = 4;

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

// Its output holds nothing but elements of its first input.
bool moves_elements(const ir::Node& node) {
  return ir::has_trait(node, ir::Trait::View) ||
         ir::is_any(node, "Identity|Cast|Expand|Transpose|Slice|Tile|Gather|Concat|Split");
}

std::optional<int64_t> rows_of(const ir::Value* table, int64_t axis) {
  while (table && table->producer() && ir::is_any(*table->producer(), "Identity|Cast|DequantizeLinear")) {
    table = table->producer()->input(0);
  }
  if (!table) return std::nullopt;
  std::vector<ir::DeclaredDim> dims;
  if (const ir::Tensor* tensor = table->initializer() ? table->initializer() : table->constant()) {
    for (const int64_t size : tensor->dims()) dims.push_back({size});
  } else if (table->is_input() && table->declared && table->declared->shape) {
    dims = *table->declared->shape;
  }
  if (axis < 0) axis += std::ssize(dims);
  return axis >= 0 && axis < std::ssize(dims) && dims[axis].is_fixed() ? dims[axis].size : std::nullopt;
}

// The fewest rows among the tables that `input` indexes.
std::optional<int64_t> indexed_rows(const ir::Value& input) {
  std::optional<int64_t> fewest;
  std::vector<const ir::Value*> pending{&input};
  std::unordered_set<const ir::Value*> seen;
  while (!pending.empty() && seen.size() < kMostReadersFollowed) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (!value || !seen.insert(value).second) continue;
    for (const auto& [node, index] : value->uses()) {
      if (index == 0 && moves_elements(*node))
        pending.insert(pending.end(), node->outputs().begin(), node->outputs().end());
      if (index != 1 || !ir::is_any(*node, "Gather|GatherElements|ScatterElements")) continue;
      const std::optional<int64_t> rows = rows_of(node->input(0), node->int_or("axis", 0));
      if (rows > 0) fewest = std::min(*rows, fewest.value_or(*rows));
    }
  }
  return fewest;
}

size_t declared_rank(const ir::Value& input) {
  return input.declared && input.declared->shape ? input.declared->shape->size() : 0;
}

bool is_setting(const ir::Value& input) {
  if (!input.declared->shape || declared_rank(input) > 1) return false;
  if (declared_rank(input) == 1) {
    const ir::DeclaredDim& dim = input.declared->shape->front();
    if (!dim.is_fixed() || *dim.size > kLargestSetting) return false;
  }
  const std::vector<ir::Value*>& inputs = input.graph().inputs();
  return std::any_of(inputs.begin(), inputs.end(), [](const ir::Value* other) { return declared_rank(*other) > 1; });
}

// Each row begins with a 1, since attention over nothing gives NaN.
ir::Tensor random_mask(ir::DType dtype, const ir::Ints& dims, uint64_t seed, std::string_view name) {
  constexpr double kShareOfOnes = 0.75;
  Random random(seed, name);
  ir::Ints values(static_cast<size_t>(ir::element_count(dims).value_or(0)));
  const size_t row = dims.empty() ? 1 : static_cast<size_t>(dims.back());
  for (size_t i = 0; i < values.size(); ++i) values[i] = random.unit() < kShareOfOnes || i % row == 0;
  return ir::Tensor::from_ints(dtype, dims, values);
}

Range data_range(ir::DType dtype, Signs signs) {
  if (ir::is_float(dtype)) return signs == Signs::Mixed ? Range{-1, 1} : Range{0.05, 1};
  if (signs == Signs::Positive) return {1, 1};
  if (dtype == ir::DType::UInt8) return {0, 255};
  return dtype == ir::DType::Int8 ? Range{-128, 127} : Range{0, 1};
}

}  // namespace

bool mentions(std::string_view name, std::string_view word) {
  const auto same = [](char a, char b) { return std::tolower(static_cast<unsigned char>(a)) == b; };
  return std::search(name.begin(), name.end(), word.begin(), word.end(), same) != name.end();
}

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

Purpose purpose_of(const ir::Value& input) {
  using Kind = Purpose::Kind;
  if (!input.declared || !ir::is_numeric(input.declared->dtype)) return {};
  if (mentions(input.name, "mask") && declared_rank(input) > 1) return {Kind::Mask};
  if (ir::is_float(input.declared->dtype)) return {is_setting(input) ? Kind::Setting : Kind::Data};
  if (!ir::is_integer(input.declared->dtype)) return {};
  if (const std::optional<int64_t> rows = indexed_rows(input)) return {Kind::Index, *rows};
  return {mentions(input.name, "len") && declared_rank(input) <= 1 ? Kind::Length : Kind::Data};
}

ir::Tensor draw_input(const ir::Value& input, Purpose purpose, const ir::Ints& dims, const Draw& draw) {
  const ir::DType dtype = input.declared->dtype;
  Range range = data_range(dtype, draw.signs);
  switch (purpose.kind) {
    case Purpose::Kind::Mask:
      return random_mask(dtype, dims, draw.seed, input.name);
    case Purpose::Kind::Length:
      return ir::Tensor::filled(dtype, dims, static_cast<double>(draw.sequence_length));
    case Purpose::Kind::Index:
      range = {0, static_cast<double>(ir::size_of(dtype) == 1 ? std::min<int64_t>(purpose.rows - 1, 127)
                                                              : purpose.rows - 1)};
      break;
    case Purpose::Kind::Setting:
      range = {0.5, 1};
      break;
    case Purpose::Kind::Data:
      break;
  }
  return random_tensor(dtype, dims, range, draw.seed, input.name);
}

}  // namespace onnxvet::validate
