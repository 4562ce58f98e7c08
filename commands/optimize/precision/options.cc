#include "commands/optimize/precision/options.h"

#include "support/error.h"

namespace onnxvet::commands {
namespace {

constexpr int64_t kFirstOpsetWithBfloat16 = 13;

}  // namespace

OptimizeOptions with_precision(OptimizeOptions options, const target::Spec& target) {
  if (options.fp16 && options.bf16) fail("--fp16 and --bf16 ask for two types; give one of them");
  if (options.error_budget && !(*options.error_budget > 0 && *options.error_budget < 1))
    fail("the error budget is a relative error between 0 and 1, such as 0.01, and not {}", *options.error_budget);
  const std::vector<ir::DType> operands(2, ir::DType::BFloat16);
  if (options.bf16 && !target.has_kernel("Mul", kFirstOpsetWithBfloat16, operands)) {
    fail("--bf16: the {} provider of ONNX Runtime {} has no bfloat16 arithmetic; use --fp16, or --target ort-cuda",
         target.provider, to_string(target.stack.ort));
  }
  options.fp16 = options.fp16 || options.bf16 || options.error_budget;
  if (options.half_io && !options.fp16) fail("--half-io needs --fp16 or --bf16");
  if (options.fp16 && !options.error_budget) options.error_budget = kDefaultErrorBudget;
  return options;
}

void require_type_in_opset(const OptimizeOptions& options, int64_t original_opset) {
  const int64_t opset = options.opset.value_or(original_opset);
  if (!options.bf16 || opset >= kFirstOpsetWithBfloat16) return;
  fail("--bf16: opset {} has no bfloat16; add --opset {} or later, and 22 for a model with convolutions", opset,
       kFirstOpsetWithBfloat16);
}

const char* precision_flag(const OptimizeOptions& options) { return options.bf16 ? "--bf16" : "--fp16"; }

}  // namespace onnxvet::commands
