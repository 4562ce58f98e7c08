#pragma once

#include "onnxvet/options.h"
#include "target/spec.h"

namespace onnxvet::commands {

inline constexpr double kDefaultErrorBudget = 0.01;

// Settles what the options say of half precision. Afterwards `fp16` is set for a conversion to either type, and then
// so is `error_budget`. Throws Error for options that contradict each other or the target.
OptimizeOptions with_precision(OptimizeOptions options, const target::Spec& target);

// Throws Error if the result's opset will lack the type.
void require_type_in_opset(const OptimizeOptions& options, int64_t original_opset);

// "--fp16" or "--bf16"
const char* precision_flag(const OptimizeOptions& options);

}  // namespace onnxvet::commands
