#include "validate/comparison.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/element_error.h"
#include "support/text.h"

namespace onnxvet::validate {
namespace {

using ir::DType;

constexpr int64_t kSampleSize = 1024;
// Masks hold -1e4, -65504, -1e9 or -3.4e38, far from everything else in their tensor.
constexpr double kSmallestMaskValue = 5e3;
constexpr double kMaskGap = 100;
// For a tensor that has nothing but zeros to go by.
constexpr double kMagnitudeOfZeros = 1e-3;

std::vector<double> sorted_magnitudes(const ir::Tensor& tensor, int64_t samples) {
  std::vector<double> magnitudes;
  // Steps of the golden ratio meet every row and column alike, whatever the shape.
  const bool all = samples >= tensor.count();
  for (int64_t i = 0; i < std::min(samples, tensor.count()); ++i) {
    const double place = std::fmod(static_cast<double>(i) * 0.6180339887498949, 1.0);
    const double value = tensor.at(all ? i : static_cast<int64_t>(place * static_cast<double>(tensor.count())));
    if (std::isfinite(value)) magnitudes.push_back(std::abs(value));
  }
  std::sort(magnitudes.begin(), magnitudes.end());
  return magnitudes;
}

std::string position_text(const ir::Ints& dims, int64_t index) {
  ir::Ints position(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) position[axis] = index % dims[axis];
  return list_text(position);
}

std::string element_text(const ir::Tensor& tensor, int64_t index) {
  return ir::is_float(tensor.dtype()) ? text("{:.7g}", tensor.at(index)) : std::to_string(tensor.int_at(index));
}

template <class Read>
Comparison compare_floats(const ir::Tensor& expected, const ir::Tensor& actual, double tolerance, Read read) {
  const double typical = typical_magnitude(expected);
  Comparison result;
  int64_t worst = 0;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double error = runtime::element_error(read(expected, i), read(actual, i), typical);
    if (error <= result.error) continue;
    if (error == runtime::kMismatch) {
      result.difference = element_difference(expected, actual, i);
      return result;
    }
    result.error = error;
    worst = i;
  }
  if (result.error > tolerance) {
    result.difference = text("{} (error {:.2g}, tolerance {:.2g})", element_difference(expected, actual, worst),
                             result.error, tolerance);
  }
  return result;
}

Comparison compare_tensors(const ir::Tensor& expected, const ir::Tensor& actual, double tolerance) {
  if (auto difference = form_difference(expected, actual)) return {.difference = std::move(difference)};
  if (expected == actual) return {};
  if (expected.dtype() == DType::Float32) {
    return compare_floats(expected, actual, tolerance, [](const ir::Tensor& t, int64_t i) { return t.raw<float>(i); });
  }
  if (ir::is_float(expected.dtype())) {
    return compare_floats(expected, actual, tolerance, [](const ir::Tensor& t, int64_t i) { return t.at(i); });
  }
  if (!ir::is_numeric(expected.dtype())) return {.difference = "its elements differ"};
  for (int64_t i = 0; i < expected.count(); ++i) {
    if (expected.int_at(i) != actual.int_at(i)) return {.difference = element_difference(expected, actual, i)};
  }
  return {};
}

}  // namespace

std::string element_difference(const ir::Tensor& expected, const ir::Tensor& actual, int64_t index) {
  return text("element {} is {} instead of {}", position_text(expected.dims(), index), element_text(actual, index),
              element_text(expected, index));
}

std::optional<std::string> form_difference(const ir::Tensor& expected, const ir::Tensor& actual) {
  if (expected.dtype() != actual.dtype()) {
    return text("it is {} instead of {}", ir::name_of(actual.dtype()), ir::name_of(expected.dtype()));
  }
  if (expected.dims() == actual.dims()) return std::nullopt;
  return text("its shape is {} instead of {}", list_text(actual.dims()), list_text(expected.dims()));
}

void Comparison::add(const Comparison& other) {
  error = std::max(error, other.error);
  has_evidence = has_evidence || other.has_evidence;
  if (!difference) difference = other.difference;
}

Comparison compare(const runtime::Datum& expected, const runtime::Datum& actual, double tolerance) {
  if (expected.tensors.size() != actual.tensors.size()) {
    return {.difference = text("it holds {} tensors instead of {}", actual.tensors.size(), expected.tensors.size())};
  }
  Comparison result{.has_evidence = has_evidence(expected)};
  for (size_t i = 0; i < expected.tensors.size(); ++i) {
    result.add(compare_tensors(expected.tensors[i], actual.tensors[i], tolerance));
  }
  return result;
}

void expect(runtime::Expectations& expectations, size_t output, const runtime::Datum& expected, double tolerance) {
  if (expected.kind != ir::Kind::Tensor || expected.tensors.size() != 1) return;
  const ir::Tensor& values = expected.tensors.front();
  if (!ir::is_numeric(values.dtype())) return;
  expectations[output] = {values, ir::is_float(values.dtype()) ? typical_magnitude(values) : 0, tolerance};
}

Comparison compare_output(const runtime::Datum& expected, const runtime::RunResult& actual, size_t output,
                          double tolerance) {
  const auto met = actual.met.find(output);
  if (met == actual.met.end()) return compare(expected, actual.outputs.at(output), tolerance);
  return {.error = met->second, .has_evidence = has_evidence(expected)};
}

bool has_evidence(const runtime::Datum& datum) {
  for (const ir::Tensor& tensor : datum.tensors) {
    for (int64_t i = 0; i < tensor.count(); ++i) {
      if (!ir::is_float(tensor.dtype()) || std::isfinite(tensor.at(i))) return true;
    }
  }
  return false;
}

double typical_magnitude(const ir::Tensor& tensor) {
  std::vector<double> magnitudes = sorted_magnitudes(tensor, kSampleSize);
  if (magnitudes.empty() || magnitudes.back() == 0) magnitudes = sorted_magnitudes(tensor, kSampleSize * kSampleSize);
  const auto gap = std::adjacent_find(magnitudes.begin(), magnitudes.end(), [](double below, double above) {
    return above >= kSmallestMaskValue && above > kMaskGap * below;
  });
  const auto end = gap == magnitudes.end() ? gap : gap + 1;
  const auto begin = std::upper_bound(magnitudes.begin(), end, 0.0);
  if (begin == end) return kMagnitudeOfZeros;
  const auto count = static_cast<double>(end - begin);
  return std::accumulate(begin, end, 0.0, [count](double mean, double value) { return mean + (value / count); });
}

}  // namespace onnxvet::validate
