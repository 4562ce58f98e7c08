#include "validate/half_range.h"

#include <cmath>
#include <set>

namespace onnxvet::validate {
namespace {

// Half the largest half, since other inputs give other values.
constexpr float kLargest = 32752;
// Half precision runs out of digits below its smallest normal number.
constexpr float kSmallest = 6.1e-5F;

bool is_beyond_half(const runtime::Datum& datum) {
  float largest = 0;
  for (const ir::Tensor& tensor : datum.tensors) {
    for (int64_t i = 0; tensor.dtype() == ir::DType::Float32 && i < tensor.count(); ++i) {
      const float magnitude = std::abs(tensor.raw<float>(i));
      if (magnitude > largest && std::isfinite(magnitude)) largest = magnitude;
    }
  }
  return largest > kLargest || (largest > 0 && largest < kSmallest);
}

}  // namespace

std::vector<std::string> values_beyond_half(const Executor& executor, const ir::Model& model,
                                            std::span<const TestCase> cases) {
  std::set<std::string> names;
  const auto collect = [&](const runtime::Feeds& values) {
    for (const auto& [name, datum] : values) {
      if (is_beyond_half(datum)) names.insert(name);
    }
  };
  for (const TestCase& inputs : cases) {
    collect(inputs.feeds);
    collect(observe(executor, model, inputs.feeds,
                    [](const ir::Value& value) { return value.dtype() == ir::DType::Float32; }));
  }
  return {names.begin(), names.end()};
}

}  // namespace onnxvet::validate
