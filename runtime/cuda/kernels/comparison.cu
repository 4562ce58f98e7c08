#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/comparison.h"
#include "runtime/element_error.h"

namespace onnxvet::cuda {
namespace {

constexpr int64_t kShortestSpan = 4096;
constexpr int64_t kMostSpans = 1024;

}  // namespace

double largest_error(const Tensor& expected, const Tensor& actual, double magnitude) {
  const int64_t count = actual.count();
  if (count == 0) return 0;
  const int64_t span = std::max(kShortestSpan, (count + kMostSpans - 1) / kMostSpans);
  const Tensor errors(DType::Float64, {(count + span - 1) / span});
  const View wanted = expected.view();
  const View got = actual.view();
  const bool is_float = ir::is_float(actual.dtype());
  auto* const error_of_span = errors.data<double>();
  for_each_row(Place::Varying, errors.count(), span, [=] ONNXVET_ANYWHERE(int64_t row, const Team& team) {
    double worst = 0;
    const int64_t end = smaller(count, (row + 1) * span);
    for (int64_t i = (row * span) + team.lane; i < end; i += team.size) {
      if (is_float) {
        worst = larger(worst, runtime::element_error(load<double>(wanted, i), load<double>(got, i), magnitude));
      } else if (load<int64_t>(wanted, i) != load<int64_t>(got, i)) {
        worst = runtime::kMismatch;
      }
    }
    worst = team.reduce(worst, [](double a, double b) { return larger(a, b); });
    if (team.lane == 0) error_of_span[row] = worst;
  });
  double worst = 0;
  for (const double error : errors.doubles()) worst = larger(worst, error);
  return worst;
}

}  // namespace onnxvet::cuda
