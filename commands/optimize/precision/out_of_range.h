#pragma once

#include "passes/half/plan.h"
#include "validate/extremes.h"

namespace onnxvet::commands {

struct OutOfRange {
  std::vector<std::string> nodes;  // by their keep_name
  std::vector<std::string> ports;
};

// What the plan turns to float16, although in a run it made or read a value near the ends of that type's range.
OutOfRange find_out_of_range(const ir::Model& model, const passes::half::Plan& plan,
                             const std::unordered_map<std::string, validate::Extremes>& extremes);

}  // namespace onnxvet::commands
