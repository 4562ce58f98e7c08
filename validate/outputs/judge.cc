#include "validate/outputs/judge.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/traits.h"
#include "support/text.h"
#include "validate/comparison.h"
#include "validate/inputs/values.h"

namespace onnxvet::validate {
namespace {

// The other run is one more draw of the noise, and may exceed the few that were measured.
constexpr double kOverOwnNoise = 2;
// An element that happened to stay calm may move as the others do: this many medians are about 7 deviations.
constexpr double kOverUsualNoise = 6;
constexpr double kFarAboveNoise = 30;
// With this usual error, nothing is left of the output that a fault could be seen in.
constexpr double kHopelessNoise = 0.25;

// With no trip to go by, each runtime gives the shape that its own inference finds.
bool are_empty_stacks(const ir::Value& output, const ir::Tensor& first, const ir::Tensor& second) {
  const auto has_no_rows = [](const ir::Tensor& tensor) { return !tensor.dims().empty() && tensor.dims()[0] == 0; };
  return output.producer() && ir::is_any(*output.producer(), "Loop|Scan") && first.dtype() == second.dtype() &&
         has_no_rows(first) && has_no_rows(second);
}

double allowed_error(int64_t index, const ir::Tensor& tensor, double tolerance, const TensorNoise* noise) {
  // The noise may be from another backend's run, in which a list is shorter.
  const double own = !noise                                ? 0
                     : index < std::ssize(noise->elements) ? noise->elements[index]
                     : noise->changes_shape                ? INFINITY
                                                           : 0;
  if (!ir::is_float(tensor.dtype())) return own > 0 ? INFINITY : 0;
  return std::max({tolerance, kOverOwnNoise * own, noise ? kOverUsualNoise * noise->usual : 0});
}

bool holds_class_scores(const ir::Value& output, const ir::Tensor& tensor) {
  if (!ir::is_float(tensor.dtype()) || tensor.rank() < 2 || tensor.dims().back() < 2) return false;
  if (mentions(output.name, "logit")) return true;
  const ir::Node* node = output.producer();
  while (node && ir::is_any(*node, "Cast|Identity") && node->input(0)) node = node->input(0)->producer();
  if (!node) return false;
  const int64_t axis = node->int_or("axis", -1);
  if (ir::is_any(*node, "LogSoftmax|Softmax")) return axis == -1 || axis == tensor.rank() - 1;
  return tensor.rank() == 2 && ir::is_any(*node, "Gemm|MatMul");
}

}  // namespace

OutputComparison::OutputComparison(const ir::Value& output, const runtime::Datum& expected,
                                   const runtime::Datum& actual, const Tolerance& tolerance, bool across_backends)
    : output_(output), expected_(expected), actual_(actual), tolerance_(tolerance), across_backends_(across_backends) {
  for (size_t i = 0; i < std::min(expected.tensors.size(), actual.tensors.size()); ++i) {
    const ir::Tensor& wanted = expected.tensors[i];
    const bool has_numbers = ir::is_numeric(wanted.dtype()) && wanted.dtype() == actual.tensors[i].dtype();
    errors_.push_back(has_numbers ? measure_errors(wanted, actual.tensors[i], tolerance.absolute) : Errors());
  }
  judge_all(nullptr);
}

void OutputComparison::allow_for(const std::vector<TensorNoise>& noise) {
  noise_floor_ = 0;
  too_noisy_ = false;
  for (const TensorNoise& tensor : noise) {
    noise_floor_ = std::max(*noise_floor_, tensor.largest);
    too_noisy_ = too_noisy_ || tensor.usual > kHopelessNoise ||
                 std::ranges::count(tensor.elements, INFINITY) == std::ssize(tensor.elements);
  }
  judge_all(&noise);
}

bool OutputComparison::is_near_noise() const {
  return std::ranges::all_of(
      errors_, [&](const Errors& errors) { return errors.largest <= kFarAboveNoise * noise_floor_.value_or(0); });
}

void OutputComparison::judge_all(const std::vector<TensorNoise>* noise) {
  difference_.reset();
  if (expected_.tensors.size() != actual_.tensors.size()) {
    difference_ = text("it holds {} tensors instead of {}", actual_.tensors.size(), expected_.tensors.size());
  }
  for (size_t i = 0; i < errors_.size() && !difference_; ++i)
    difference_ = judge(i, noise && i < noise->size() ? &(*noise)[i] : nullptr);
  if (difference_) difference_ = text("output '{}': {}", output_.name, *difference_);
}

std::optional<std::string> OutputComparison::judge(size_t tensor, const TensorNoise* noise) const {
  const ir::Tensor& wanted = expected_.tensors[tensor];
  const ir::Tensor& got = actual_.tensors[tensor];
  if (across_backends_ && are_empty_stacks(output_, wanted, got)) return std::nullopt;
  const bool may_change_shape =
      noise && noise->changes_shape && wanted.dtype() == got.dtype() && wanted.rank() == got.rank();
  if (auto difference = form_difference(wanted, got); difference && !may_change_shape) return difference;
  if (!ir::is_numeric(wanted.dtype())) return wanted == got ? std::nullopt : std::optional("its elements differ");

  const std::vector<float>& errors = errors_[tensor].elements;
  std::optional<int64_t> worst;
  double to_beat = ir::is_float(wanted.dtype()) ? tolerance_.relative : 0;
  for (int64_t i = 0; i < std::ssize(errors); ++i) {
    if (!(errors[i] > to_beat && errors[i] > allowed_error(i, wanted, tolerance_.relative, noise))) continue;
    worst = i;
    to_beat = errors[i];
  }
  if (worst) {
    const std::string element = element_difference(wanted, got, *worst);
    if (!ir::is_float(wanted.dtype()) || std::isinf(errors[*worst])) return element;
    const std::string floor =
        noise ? text(", noise floor there {:.2g}", allowed_error(*worst, wanted, 0, noise) / kOverOwnNoise) : "";
    return text("{} (error {:.2g}, tolerance {:.2g}{})", element, errors[*worst], tolerance_.relative, floor);
  }
  if (!noise) return std::nullopt;
  // Each element may be within its noise, and yet all be off together, as noise never is.
  const double within_tolerance =
      ir::is_float(wanted.dtype()) ? tolerance_.relative * tolerance_.relative * static_cast<double>(errors.size()) : 0;
  if (total_error(errors_[tensor], wanted.dtype()) <= (kOverOwnNoise * kOverOwnNoise * noise->total) + within_tolerance)
    return std::nullopt;
  return text("its elements differ by more in all than rounding moves them (largest error {:.2g}, noise floor {:.2g})",
              errors_[tensor].largest, noise->largest);
}

void OutputComparison::add_to(OutputVerdict& verdict) const {
  Errors all;
  for (const Errors& errors : errors_) {
    verdict.largest_error = std::max(verdict.largest_error, errors.largest);
    all.expected_squares += errors.expected_squares;
    all.actual_squares += errors.actual_squares;
    all.difference_squares += errors.difference_squares;
    all.products += errors.products;
  }
  if (noise_floor_) verdict.noise_floor = std::max(verdict.noise_floor.value_or(0), *noise_floor_);
  if (all.expected_squares == 0 || !std::isfinite(all.expected_squares + all.actual_squares) ||
      !ir::is_float(expected_.tensors.front().dtype()))
    return;
  verdict.l2_error = std::max(verdict.l2_error.value_or(0), std::sqrt(all.difference_squares / all.expected_squares));
  const double cosine =
      all.actual_squares == 0 ? 0 : all.products / std::sqrt(all.expected_squares) / std::sqrt(all.actual_squares);
  verdict.cosine = std::min(verdict.cosine.value_or(1), cosine);
}

std::pair<int64_t, int64_t> OutputComparison::top_classes() const {
  if (errors_.size() != 1) return {};
  const ir::Tensor& wanted = expected_.tensors.front();
  if (!holds_class_scores(output_, wanted) || form_difference(wanted, actual_.tensors.front())) return {};
  return {rows_with_same_top(wanted, actual_.tensors.front()), wanted.count() / wanted.dims().back()};
}

}  // namespace onnxvet::validate
