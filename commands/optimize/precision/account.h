#pragma once

#include <map>

#include "onnxvet/options.h"
#include "onnxvet/report.h"
#include "passes/engine/context.h"
#include "passes/half/reasons.h"

namespace onnxvet::commands {

// What is to stay in float32, beyond what the conversion knows itself.
struct Choice {
  passes::Settings settings;                                 // with the names to keep
  std::map<std::string, passes::half::Reason> reasons = {};  // for those that runs added to `keep_float32`
  uint64_t trials = 0;
};

// What came of it.
struct Measurements {
  bool is_converted;                                    // the result differs from the float32 model
  std::optional<Shapes> sizes = {};                     // of a test, if one ran
  std::unordered_map<std::string, double> errors = {};  // by value, if they were asked for
};

// Sets the report's `precision` and adds notes, for the conversion of `wide`, an inferred model. The report holds the
// verdict on the result.
void report_precision(const ir::Model& wide, const Choice& choice, const Measurements& measurements,
                      const OptimizeOptions& options, Report& report);

// The inputs that must be fed, and then the outputs.
std::vector<const ir::Value*> ports_of(const ir::Model& model);

}  // namespace onnxvet::commands
