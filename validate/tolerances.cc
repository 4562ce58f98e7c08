#include "validate/tolerances.h"

#include <algorithm>
#include <unordered_set>

#include "ir/ops/traits.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

using ir::DType;

constexpr double kGpuTolerance = 1e-3;
// Twice the smallest normal float16: below that it runs out of digits, and some kernels flush to 0.
constexpr double kSmallestHalfProbability = 1.2e-4;
constexpr double kSmallestHalf = 6e-8;

double tolerance_of(DType dtype) {
  switch (dtype) {
    case DType::Float64:
      return 1e-6;  // attributes are float32, so a fused operator's epsilon or alpha is rounded to it
    case DType::Float32:
      return 1e-4;
    case DType::Float16:
      return 2e-2;
    case DType::BFloat16:
      return 1e-1;
    default:
      return 0;
  }
}

// Whether the elements of `output`, or some of them, come straight from a bounded function.
bool ends_in_bounded_function(const ir::Value* output) {
  std::vector<const ir::Value*> pending{output};
  std::unordered_set<const ir::Node*> seen;
  while (!pending.empty()) {
    const ir::Node* node = pending.back() ? pending.back()->producer() : nullptr;
    pending.pop_back();
    if (!node || !seen.insert(node).second) continue;
    if (is_bounded_function(*node)) return true;
    if (node->is("Concat")) {
      pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
    } else if (ir::has_trait(*node, ir::Trait::MovesData) || node->is("Cast")) {
      pending.push_back(node->input(0));
    }
  }
  return false;
}

double default_absolute(const ir::Value& output, DType coarsest) {
  const bool in_half = coarsest == DType::Float16;
  if (ends_in_bounded_function(&output))
    return in_half ? kSmallestHalfProbability : coarsest == DType::Float64 ? 0 : kBoundedFunctionError;
  return in_half ? kSmallestHalf : 0;
}

}  // namespace

Tolerances tolerances_for(const ir::Model& first, const ir::Model& second, const RunOptions& options, bool on_gpu) {
  const DType coarsest = std::ranges::max({coarsest_type(first), coarsest_type(second)}, {}, tolerance_of);
  Tolerances tolerances{options.tolerance.value_or(std::max(tolerance_of(coarsest), on_gpu ? kGpuTolerance : 0))};
  for (const ir::Value* output : first.graph->outputs()) {
    const auto own = options.output_tolerances.find(output->name);
    const bool has_own = own != options.output_tolerances.end();
    tolerances.outputs.push_back({has_own ? own->second : tolerances.relative,
                                  options.absolute_tolerance.value_or(default_absolute(*output, coarsest)),
                                  has_own || options.tolerance});
  }
  return tolerances;
}

void allow_for_tf32(Tolerances& tolerances) {
  for (Tolerance& output : tolerances.outputs) {
    if (!output.is_users) output.relative = std::max(output.relative, tolerance_of(DType::Float16));
  }
}

DType coarsest_type(const ir::Model& model) {
  DType coarsest = DType::Undefined;
  const auto meet = [&](DType dtype) { coarsest = std::ranges::max(coarsest, dtype, {}, tolerance_of); };
  for (const ir::Node* node : all_nodes(model)) {
    if (node->is("Cast")) meet(static_cast<DType>(node->int_or("to", 0)));
    for (const ir::Value* input : node->inputs()) {
      if (input && input->constant()) meet(input->constant()->dtype());
      if (input && input->is_input() && input->declared) meet(input->declared->dtype);
    }
  }
  for (const ir::Value* output : model.graph->outputs()) {
    if (output->declared) meet(output->declared->dtype);
  }
  return ir::is_float(coarsest) ? coarsest : DType::Float32;
}

double default_tolerance(const ir::Model& model) { return tolerance_of(coarsest_type(model)); }

bool is_bounded_function(const ir::Node& node) { return ir::is_any(node, "Erf|HardSigmoid|Sigmoid|Tanh"); }

}  // namespace onnxvet::validate
