#include "validate/outputs/errors.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "runtime/element_error.h"
#include "validate/comparison.h"

namespace onnxvet::validate {
namespace {

// How rarely a part without a scale of its own may look so small by chance.
constexpr double kChance = 1e-7;

double element(const ir::Tensor& tensor, int64_t index) {
  return tensor.dtype() == ir::DType::Float32 ? tensor.raw<float>(index) : tensor.at(index);
}

int64_t row_length(const ir::Ints& dims) { return dims.empty() ? 1 : dims.back(); }

struct Mean {
  double sum = 0;
  int64_t count = 0;

  void add(Mean other) { *this = {sum + other.sum, count + other.count}; }
};

// Calls `visit(axis, position)` for each axis but the last.
template <class Visit>
void for_each_outer_position(const ir::Ints& dims, int64_t row, const Visit& visit) {
  for (size_t axis = std::max<size_t>(dims.size(), 1) - 1; axis-- > 0; row /= dims[axis]) visit(axis, row % dims[axis]);
}

// Of the finite elements other than 0, by axis and position.
std::vector<std::vector<Mean>> mean_magnitudes(const ir::Tensor& tensor) {
  std::vector<std::vector<Mean>> means;
  for (const int64_t size : tensor.dims()) means.emplace_back(size);
  const int64_t length = row_length(tensor.dims());
  for (int64_t row = 0; !means.empty() && row * length < tensor.count(); ++row) {
    Mean of_row;
    for (int64_t i = 0; i < length; ++i) {
      const double magnitude = std::abs(element(tensor, (row * length) + i));
      if (magnitude == 0 || !std::isfinite(magnitude)) continue;
      of_row.add({magnitude, 1});
      means.back()[i].add({magnitude, 1});
    }
    for_each_outer_position(tensor.dims(), row,
                            [&](size_t axis, int64_t position) { means[axis][position].add(of_row); });
  }
  return means;
}

double error_of(double expected, double actual, double scale, double absolute) {
  const double error = runtime::element_error(expected, actual, scale);
  if (error == 0 || absolute == 0 || error == runtime::kMismatch) return error;
  return error * std::max(0.0, 1 - (absolute / std::abs(expected - actual)));
}

}  // namespace

// The mean of n magnitudes falls below a share s of its usual size with a chance of about s^n. So a part's scale is the
// largest one under which its mean is still plausible: near the mean for many elements, and far above it for two.
Scales::Scales(const ir::Tensor& tensor) : dims_(tensor.dims()), whole_(typical_magnitude(tensor)) {
  for (const std::vector<Mean>& means : mean_magnitudes(tensor)) {
    std::vector<double>& scales = parts_.emplace_back();
    for (const auto& [sum, count] : means) {
      const auto n = static_cast<double>(count);
      scales.push_back(count == 0 ? whole_ : std::min(whole_, sum / n / std::pow(kChance, 1 / n)));
    }
  }
}

void Scales::of_row(int64_t row, std::vector<double>& scales) const {
  double of_row = whole_;
  for_each_outer_position(dims_, row,
                          [&](size_t axis, int64_t position) { of_row = std::min(of_row, parts_[axis][position]); });
  scales.assign(row_length(dims_), of_row);
  for (size_t i = 0; !parts_.empty() && i < scales.size(); ++i) scales[i] = std::min(of_row, parts_.back()[i]);
}

Errors measure_errors(const ir::Tensor& expected, const ir::Tensor& actual, double absolute) {
  Errors errors;
  const int64_t count = common_count(expected, actual);
  const int64_t length = row_length(expected.dims());
  const bool is_float = ir::is_float(expected.dtype());
  const std::optional<Scales> scales = expected == actual ? std::nullopt : std::optional(Scales(expected));
  if (scales) errors.elements.resize(count);
  std::vector<double> row_scales;
  for (int64_t i = 0, column = 0; i < count; ++i, column = column + 1 == length ? 0 : column + 1) {
    const double wanted = element(expected, i);
    const double got = element(actual, i);
    if (std::isfinite(wanted) && std::isfinite(got)) {
      errors.expected_squares += wanted * wanted;
      errors.actual_squares += got * got;
      const double difference = std::max(0.0, std::abs(wanted - got) - absolute);
      errors.difference_squares += difference * difference;
      errors.products += wanted * got;
    }
    if (!scales) continue;
    if (column == 0) scales->of_row(i / length, row_scales);
    double error = error_of(wanted, got, row_scales[column], is_float ? absolute : 0);
    // A double does not tell large integers apart.
    if (!is_float && expected.int_at(i) != actual.int_at(i))
      error = std::max(error, std::numeric_limits<double>::epsilon());
    errors.elements[i] = error == 0 ? 0 : std::max(static_cast<float>(error), std::numeric_limits<float>::min());
    if (error != runtime::kMismatch) errors.largest = std::max(errors.largest, error);
  }
  return errors;
}

int64_t common_count(const ir::Tensor& first, const ir::Tensor& second) {
  if (first.rank() != second.rank()) return 0;
  const auto [a, b] = std::ranges::mismatch(first.dims(), second.dims());
  if (a == first.dims().end()) return first.count();
  const bool are_lists = std::all_of(first.dims().begin(), a, [](int64_t size) { return size == 1; }) &&
                         std::equal(a + 1, first.dims().end(), b + 1);
  return are_lists ? std::min(first.count(), second.count()) : 0;
}

int64_t rows_with_same_top(const ir::Tensor& expected, const ir::Tensor& actual) {
  const int64_t length = row_length(expected.dims());
  const auto top_of = [length](const ir::Tensor& tensor, int64_t start) {
    int64_t top = start;
    double largest = element(tensor, start);
    for (int64_t i = start + 1; i < start + length; ++i) {
      if (const double value = element(tensor, i); value > largest) std::tie(top, largest) = std::pair(i, value);
    }
    return top;
  };
  int64_t same = 0;
  for (int64_t start = 0; start < expected.count(); start += length)
    same += top_of(expected, start) == top_of(actual, start);
  return same;
}

}  // namespace onnxvet::validate
