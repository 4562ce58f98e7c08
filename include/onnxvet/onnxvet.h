#pragma once

#include <string>
#include <vector>

#include "onnxvet/error.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

// Each function throws Error on bad input. What is wrong with a readable model is in the report.
#pragma GCC visibility push(default)
namespace onnxvet {

// Nothing is written if the verdict is Failed, or if a requirement is not met.
Report optimize(const ModelSource& model, const std::string& output_path, const OptimizeOptions& options = {});
// Gives the result as an encoded ModelProto.
Report optimize_to_bytes(const ModelSource& model, std::string& output, const OptimizeOptions& options = {});

Report check(const ModelSource& model, const CheckOptions& options = {});
Report compare(const ModelSource& first, const ModelSource& second, const RunOptions& options = {});
// Writes the smallest model that fails in the same way, with generated weights and neutral names.
Report reduce(const ModelSource& model, const std::string& output_path, const CheckOptions& options = {});
ModelSummary info(const ModelSource& model);

struct RuleInfo {
  std::string name;
  std::string summary;
  bool on_by_default = true;
  bool ort_only = false;
};
std::vector<RuleInfo> rules();

std::string version();

}  // namespace onnxvet
#pragma GCC visibility pop
