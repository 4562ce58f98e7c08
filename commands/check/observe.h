#pragma once

#include "commands/common/problem.h"
#include "onnxvet/options.h"

namespace onnxvet::commands {

// What running a model showed.
struct Observation {
  Verdict verdict;  // Failed if there is a problem
  bool requirement_met = true;
  Problems problems;                      // all of Kind::Seen
  Problems excused;                       // likewise, but notes: our own inputs may have caused them
  std::vector<validate::TestCase> cases;  // that the reference ran
  Problems overflows = {};                // of float16, which the CPU provider hides
};

enum class Counting : uint8_t { ModelsFaults, AnyFailure };

// Runs a model on the CPU reference and, if there is one, on the GPU against it: at the user's sizes, or else at
// usual ones and at the smallest. Throws Error for options that do not fit the model.
Observation observe_model(const ir::Model& model, const CheckOptions& options,
                          Counting counting = Counting::ModelsFaults);

}  // namespace onnxvet::commands
