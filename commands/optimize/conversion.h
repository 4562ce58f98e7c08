#pragma once

#include <map>
#include <string>

#include "commands/common/problem.h"
#include "onnxvet/options.h"
#include "target/spec.h"

namespace onnxvet::commands {

// The gate judges each patch, but --opset and --fp16 change the whole model at once. This holds their result to what
// the target made of the original.
class ConversionCheck {
 public:
  // The target must outlive it. It does nothing if the options convert nothing.
  ConversionCheck(const ir::Model& original, const target::Spec& target, const OptimizeOptions& options);

  // Throws Error if the original loads and the inferred `result` does not. Gives notes on what became slower.
  Problems judge(const ir::Model& result) const;

 private:
  const target::Spec& target_;
  std::string flags_;  // empty if nothing is converted
  bool original_loads_ = false;
  std::map<std::string, target::Support::Kind> support_;  // by origin
};

}  // namespace onnxvet::commands
