#pragma once

#include "validate/baseline.h"

namespace onnxvet::validate {

// Why an executor does not accept a model.
struct Mismatch {
  size_t executor = 0;
  size_t case_index = 0;
  std::string reason;
  std::optional<runtime::Failure> failure = {};
  std::optional<Divergence> divergence = {};
  std::optional<double> budget = {};  // that the model was held to
  std::vector<double> loads = {};     // of each case, if it ran them all and was over that budget
};

// What one executor says about a model.
struct Outcome {
  std::vector<Mismatch> mismatches;
  std::string why_unchecked;  // why it cannot tell
  Agreement agreement;
  double tolerance = 0;
  std::vector<std::string> nodes_on_cpu;
  bool lacked_gpu_memory = false;
};

// That of an executor which could not try.
Outcome unchecked_outcome(const Executor& executor, const runtime::Failure& failure);

// One outcome for each executor of the list.
Verdict reach_verdict(const Executors& executors, const Baseline& baseline, std::span<const Outcome> outcomes);

// For a model that is compared with nothing but itself: whether it runs, and gives the reference's values everywhere.
Verdict verdict_on_original(const Executors& executors, const Baseline& baseline, double tolerance);

}  // namespace onnxvet::validate
