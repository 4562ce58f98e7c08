#pragma once

#include <map>
#include <mutex>

#include "validate/executor.h"
#include "validate/noise/disturb.h"
#include "validate/outputs/errors.h"

namespace onnxvet::validate {

// How far one tensor of an output moved in the trials so far.
struct TensorNoise {
  std::vector<float> elements;  // the largest error of each; infinite for one that a trial lost
  double largest = 0;           // that is finite
  double usual = 0;             // the median of `elements`
  double total = 0;             // the largest `total_error` of a trial
  bool changes_shape = false;
};

// The sum of the squared errors, each counted as at most 1. An integer that differs counts as 1.
double total_error(const Errors& errors, ir::DType dtype);

// By output and tensor.
using Noise = std::vector<std::vector<TensorNoise>>;

// Measures how far an original's outputs move under rounding-sized disturbances. Threads may share it.
class NoiseFloor {
 public:
  static constexpr int kMostPairs = 8;

  // Both must outlive it.
  explicit NoiseFloor(Side original) : original_(original) {}

  // Over the first `pairs` pairs of trials, each of which runs once however often it is asked for. `result` is what
  // the original gave for this case. Throws BackendError.
  std::shared_ptr<const Noise> measure(size_t case_index, const TestCase& inputs, const runtime::RunResult& result,
                                       const Disturbance& disturbance, int pairs);

 private:
  Side original_;
  std::mutex mutex_;
  std::map<std::tuple<size_t, Disturbance, int>, std::shared_ptr<const Noise>> measured_;
};

}  // namespace onnxvet::validate
