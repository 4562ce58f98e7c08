#include "passes/common/affine.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/operands.h"
#include "passes/common/tensor_layout.h"

namespace onnxvet::passes {
namespace {

using Numbers = std::vector<double>;

bool is_training(const Node& norm, int64_t opset) {
  const auto statistics = norm.outputs().subspan(1);
  return norm.int_or("training_mode", 0) != 0 || (opset < 7 && norm.int_or("is_test", 0) == 0) ||
         std::any_of(statistics.begin(), statistics.end(), [](const Value* output) { return output != nullptr; });
}

double median_size(Numbers numbers) {
  for (double& number : numbers) number = std::isnan(number) ? 0 : std::abs(number);
  if (numbers.empty()) return 0;
  const auto middle = numbers.begin() + ((std::ssize(numbers) - 1) / 2);
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

Checked<Affine> read_batch_norm(const Node& norm, const Channels& channels, int64_t opset) {
  if (is_training(norm, opset)) return Unfit{"the BatchNormalization is in training mode"};
  if (channels.axis != 1 || channels.sizes.size() != 1) return Unfit{"the BatchNormalization runs over another axis"};
  std::vector<Numbers> parameters;  // gain, bias, mean, variance
  for (size_t i = ir::BatchNormalization::kGain; i <= ir::BatchNormalization::kVariance; ++i) {
    if (!norm.input(i)) return Unfit{"the BatchNormalization lacks a parameter"};
    const auto parameter = channel_parameter(norm.input(i), channels.sizes);
    if (!parameter) return parameter.unfit();
    parameters.push_back(*parameter);
  }
  const double epsilon = norm.float_or("epsilon", 1e-5F);
  Affine affine{parameters[0], parameters[1]};
  const double usual_gain = median_size(affine.scale);
  double farthest = 0;
  for (size_t c = 0; c < affine.scale.size(); ++c) {
    // Training leaves dead channels, with no variance and next to no gain. What they lose does not count.
    const double gain = std::abs(affine.scale[c]);
    const double share = gain < usual_gain ? gain / usual_gain : 1;
    const double deviation = std::sqrt(parameters[3][c] + epsilon);
    farthest = std::max(farthest, share * std::abs(parameters[2][c]) / deviation);
    affine.scale[c] /= deviation;
    affine.shift[c] -= parameters[2][c] * affine.scale[c];
  }
  affine.mean_in_deviations = farthest;
  return affine;
}

Checked<Affine> read_arithmetic(const Node& node, const Value* x, const Channels& channels) {
  if (node.find_attribute("axis")) return Unfit{"it broadcasts by the rules before opset 7"};
  const bool x_first = node.input(0) == x;
  const ir::Tensor* constant = node.constant_input(x_first ? 1 : 0);
  if (!constant) return Unfit{"the other operand is not constant"};
  if (node.is("Div") && !x_first) return Unfit{"it is the divisor"};
  const auto values = per_channel(*constant, channels);
  if (!values) return values.unfit();

  Affine affine{Numbers(values->size(), 1), Numbers(values->size(), 0)};
  if (node.is("Mul")) {
    affine.scale = *values;
  } else if (node.is("Div")) {
    std::transform(values->begin(), values->end(), affine.scale.begin(), [](double value) { return 1 / value; });
  } else if (node.is("Sub") && x_first) {
    std::transform(values->begin(), values->end(), affine.shift.begin(), [](double value) { return -value; });
  } else {
    affine.shift = *values;
    if (node.is("Sub")) affine.scale.assign(values->size(), -1);
  }
  return affine;
}

}  // namespace

bool Affine::scales() const {
  return std::any_of(scale.begin(), scale.end(), [](double factor) { return factor != 1; });
}

bool Affine::shifts() const {
  return std::any_of(shift.begin(), shift.end(), [](double term) { return term != 0; });
}

bool Affine::removes_large_offset() const {
  if (mean_in_deviations) return *mean_in_deviations > kMostDeviations;
  constexpr double kLargestOffset = 256;  // the mean of 8-bit pixels lies below it
  for (size_t c = 0; c < shift.size(); ++c) {
    if (std::abs(shift[c]) > kLargestOffset * std::max(std::abs(scale[c]), 1.0 / 4)) return true;
  }
  return false;
}

Numbers Affine::apply(Numbers values) const {
  for (size_t c = 0; c < values.size(); ++c) values[c] = (values[c] * scale[c]) + shift[c];
  return values;
}

Checked<Numbers> per_channel(const ir::Tensor& constant, const Channels& channels) {
  if (!ir::is_float(constant.dtype())) return Unfit{"the constant is not floating-point"};
  if (constant.rank() > channels.rank) return Unfit{"the constant has a higher rank than the tensor"};
  ir::Ints spanned(static_cast<size_t>(channels.rank), 1);
  std::copy(channels.sizes.begin(), channels.sizes.end(), spanned.begin() + channels.axis);
  if (broadcast_dims(constant.dims(), spanned) != spanned) {
    return Unfit{text("the constant {} is not per channel", list_text(constant.dims()))};
  }
  return broadcast_to(constant, spanned).doubles();
}

Checked<Affine> read_affine(const Node& node, const Value* x, const Channels& channels, int64_t opset) {
  return node.is("BatchNormalization") ? read_batch_norm(node, channels, opset) : read_arithmetic(node, x, channels);
}

Checked<Numbers> channel_parameter(const Value* input, const ir::Ints& sizes) {
  if (!input) return Numbers(static_cast<size_t>(ir::element_count(sizes).value_or(0)));
  const ir::Tensor* tensor = input->constant();
  if (!tensor) return Unfit{text("'{}' is not constant", input->name)};
  if (!ir::is_float(tensor->dtype()) || tensor->dims() != sizes) {
    return Unfit{text("'{}' does not hold one number for each channel", input->name)};
  }
  return tensor->doubles();
}

}  // namespace onnxvet::passes
