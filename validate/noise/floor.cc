#include "validate/noise/floor.h"

#include <algorithm>
#include <cmath>

namespace onnxvet::validate {
namespace {

void add_trial(TensorNoise& noise, const ir::Tensor& calm, const ir::Tensor* shaken) {
  noise.elements.resize(calm.count());
  const int64_t common = shaken ? common_count(calm, *shaken) : 0;
  noise.changes_shape = noise.changes_shape || !shaken || shaken->dims() != calm.dims();
  std::fill(noise.elements.begin() + common, noise.elements.end(), INFINITY);
  if (common == 0 || !ir::is_numeric(calm.dtype())) return;
  const Errors errors = measure_errors(calm, *shaken, 0);
  for (size_t i = 0; i < errors.elements.size(); ++i)
    noise.elements[i] = std::max(noise.elements[i], errors.elements[i]);
  noise.largest = std::max(noise.largest, errors.largest);
  noise.total = std::max(noise.total, total_error(errors, calm.dtype()) + static_cast<double>(calm.count() - common));
}

void add_trial(Noise& noise, const runtime::RunResult& calm, const runtime::RunResult& shaken) {
  noise.resize(calm.outputs.size());
  for (size_t output = 0; output < noise.size(); ++output) {
    const std::vector<ir::Tensor>& tensors = shaken.outputs[output].tensors;
    noise[output].resize(calm.outputs[output].tensors.size());
    for (size_t i = 0; i < noise[output].size(); ++i) {
      add_trial(noise[output][i], calm.outputs[output].tensors[i], i < tensors.size() ? &tensors[i] : nullptr);
    }
  }
}

// Of the elements that no trial lost.
double median(std::vector<float> values) {
  std::erase(values, INFINITY);
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

double total_error(const Errors& errors, ir::DType dtype) {
  const bool is_float = ir::is_float(dtype);
  double total = 0;
  for (const double error : errors.elements) total += is_float ? std::min(error * error, 1.0) : error > 0;
  return total;
}

std::shared_ptr<const Noise> NoiseFloor::measure(size_t case_index, const TestCase& inputs,
                                                 const runtime::RunResult& result, const Disturbance& disturbance,
                                                 int pairs) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Noise> so_far = std::make_shared<Noise>();
  for (int pair = 0; pair < pairs; ++pair) {
    std::shared_ptr<const Noise>& known = measured_[{case_index, disturbance, pair}];
    if (!known) {
      Noise noise = *so_far;
      for (const int trial : {2 * pair, (2 * pair) + 1}) {
        add_trial(noise, result,
                  Runner(original_.executor, disturbed(original_.model, disturbance, trial)).run(inputs.feeds));
      }
      for (std::vector<TensorNoise>& output : noise) {
        for (TensorNoise& tensor : output) tensor.usual = median(tensor.elements);
      }
      known = std::make_shared<Noise>(std::move(noise));
    }
    so_far = known;
  }
  return so_far;
}

}  // namespace onnxvet::validate
