#pragma once

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::commands {

struct CheckResult {
  std::vector<Finding> findings;
  Verdict verdict;  // of the run alone
  bool requirement_met = true;
  bool runs = false;  // on the reference, with some input
};

// What the target's constraints foretell and what running the model shows, as one list.
CheckResult check_model(const ir::Model& model, CheckOptions options);

}  // namespace onnxvet::commands
