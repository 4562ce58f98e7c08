#pragma once

#include "onnxvet/report.h"
#include "validate/inputs/test_cases.h"

namespace onnxvet::commands {

struct Observation {
  Verdict verdict;  // Failed if there is a finding
  bool requirement_met = true;
  // "cpu-failure", "gpu-failure" and "gpu-differs" name the first node that fails or differs; "gpu-probe" each node
  // whose cuDNN call fails.
  std::vector<Finding> findings;
  std::vector<validate::TestCase> cases;  // that ran on the CPU
  std::vector<validate::RefusedCase>
      refused;  // see FoundCases; each has a "cpu-failure" finding, unless the backend could not try
};

// Runs a model on the CPU reference and, if there is one, on the GPU against it: at the user's sizes, or else at
// usual ones and at the smallest. Throws Error for options that do not fit the model.
Observation observe_model(const ir::Model& model, const RunOptions& options, Target target = Target::OrtCuda);

}  // namespace onnxvet::commands
