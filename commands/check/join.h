#pragma once

#include "commands/common/problem.h"
#include "onnxvet/options.h"

namespace onnxvet::commands {

struct CheckResult {
  Problems problems;
  Verdict verdict;  // of the run alone
  bool requirement_met = true;
  bool runs = false;  // on the reference, with some input
};

// What the target's constraints foretell and what running the model shows, as one list.
CheckResult check_model(const ir::Model& model, CheckOptions options);

}  // namespace onnxvet::commands
