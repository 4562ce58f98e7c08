#include "passes/common/weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace onnxvet::passes {
namespace {

using ir::DType;
using ir::Tensor;

constexpr const char* kOutOfRange = "the folded constants would leave the range of their type";

template <class T>
T load(const std::byte* source, size_t index) {
  T value;
  std::memcpy(&value, source + (index * sizeof(T)), sizeof(T));
  return value;
}

// The inner loops have no branch and no alias, so that the compiler vectorizes them.
template <class T>
void multiply(const std::byte* __restrict source, T* __restrict target, size_t count, std::span<const double> factors,
              size_t run) {
  const std::vector<T> narrowed(factors.begin(), factors.end());
  for (size_t at = 0; at < count; at += run * narrowed.size()) {
    if (run == 1) {
      for (size_t i = 0; i < narrowed.size(); ++i) target[at + i] = load<T>(source, at + i) * narrowed[i];
      continue;
    }
    for (size_t k = 0; k < narrowed.size(); ++k) {
      const T factor = narrowed[k];
      const size_t begin = at + (k * run);
      for (size_t i = begin; i < begin + run; ++i) target[i] = load<T>(source, i) * factor;
    }
  }
}

// False if a value overflows, or if the tensor as a whole sinks to where half precision has few digits left.
bool multiply_halves(const Tensor& weight, std::span<uint16_t> target, std::span<const double> factors, size_t run) {
  constexpr float kFullPrecision = 1.0F / 1024;
  const bool brain = weight.dtype() == DType::BFloat16;
  const auto widen = brain ? ir::bfloat_to_float : ir::half_to_float;
  const auto narrow = brain ? ir::float_to_bfloat : ir::float_to_half;
  float largest_before = 0;
  float largest_after = 0;
  for (size_t i = 0; i < target.size(); ++i) {
    const float before = widen(load<uint16_t>(weight.bytes().data(), i));
    const float after = before * static_cast<float>(factors[i / run % factors.size()]);
    target[i] = narrow(after);
    largest_before = std::max(largest_before, std::abs(before));
    largest_after = std::max(largest_after, std::abs(after));
  }
  return std::isfinite(widen(narrow(largest_after))) &&
         (brain || largest_after >= std::min(largest_before, kFullPrecision));
}

// Factors within these bounds keep any weight of a sane size inside float's range, with no check per element.
bool is_moderate(double factor) { return factor == 0 || (std::abs(factor) < 1e18 && std::abs(factor) > 1e-36); }

}  // namespace

Checked<Tensor> scale_runs(const Tensor& weight, std::span<const double> factors, int64_t run) {
  if (!ir::is_float(weight.dtype())) return Unfit{"the weight is not floating-point"};
  const auto count = static_cast<size_t>(weight.count());
  const auto length = static_cast<size_t>(run);
  if (count == 0 || length == 0 || factors.empty() || count % (length * factors.size()) != 0) {
    return Unfit{"the weight is empty or does not fit the factors"};
  }
  if (!std::all_of(factors.begin(), factors.end(), is_moderate)) return Unfit{kOutOfRange};

  Buffer scaled(weight.bytes().size());
  if (weight.dtype() == DType::Float32) {
    multiply(weight.bytes().data(), scaled.as<float>().data(), count, factors, length);
  } else if (weight.dtype() == DType::Float64) {
    multiply(weight.bytes().data(), scaled.as<double>().data(), count, factors, length);
  } else if (!multiply_halves(weight, scaled.as<uint16_t>(), factors, length)) {
    return Unfit{kOutOfRange};
  }
  return Tensor(weight.dtype(), weight.dims(), std::move(scaled).freeze());
}

Checked<Tensor> finite_tensor(DType dtype, ir::Ints dims, std::span<const double> values) {
  Tensor tensor = Tensor::from_doubles(dtype, std::move(dims), values);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (!std::isfinite(tensor.at(i))) return Unfit{kOutOfRange};
  }
  return tensor;
}

std::vector<double> pushed_through(const std::vector<double>& shift, const Tensor& weight, const Tensor& bias) {
  std::vector<double> sum = bias.doubles();
  const std::vector<double> matrix = weight.doubles();
  for (size_t row = 0; row < shift.size(); ++row) {
    for (size_t column = 0; column < sum.size(); ++column)
      sum[column] += shift[row] * matrix[(row * sum.size()) + column];
  }
  return sum;
}

bool is_affordable(const Tensor& tensor, const Context& context) {
  constexpr uint64_t kSmallConstant = 4 << 10;
  return tensor.bytes().size() <= context.settings().fold_growth_limit.value_or(kSmallConstant);
}

bool too_costly_to_copy(const Value& weight, const Context& context) {
  const bool stays = weight.is_output() || weight.uses().size() > 1;
  return stays && !is_affordable(*weight.constant(), context);
}

bool can_share_copies(const Value& weight) {
  constexpr size_t kMostTwins = 64;
  const std::vector<ir::Use>& uses = weight.uses();
  const auto is_beside_first = [&](const ir::Use& use) { return &use.node->graph() == &uses.front().node->graph(); };
  return !weight.is_output() && uses.size() <= kMostTwins && std::ranges::all_of(uses, is_beside_first);
}

bool reads_dequantized(const Node& node) {
  return std::any_of(node.inputs().begin(), node.inputs().end(), [](const Value* input) {
    return input && input->producer() && input->producer()->op == "DequantizeLinear";
  });
}

}  // namespace onnxvet::passes
