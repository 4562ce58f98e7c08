#pragma once

#include "commands/common/problem.h"
#include "onnxvet/options.h"

namespace onnxvet::commands {

// What running a model showed.
struct Observation {
  Verdict verdict;  // Failed if there is a problem
  bool requirement_met = true;
  Problems problems;                           // all of Kind::Seen
  std::vector<validate::TestCase> cases;       // that the reference ran
  std::vector<validate::RefusedCase> refused;  // see FoundCases; each is a problem, unless the backend could not try
};

// Runs a model on the CPU reference and, if there is one, on the GPU against it: at the user's sizes, or else at
// usual ones and at the smallest. Throws Error for options that do not fit the model.
Observation observe_model(const ir::Model& model, const CheckOptions& options);

}  // namespace onnxvet::commands
