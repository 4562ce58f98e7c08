#include "validate/agreement.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::validate {
namespace {

constexpr double kGpuTolerance = 1e-3;

struct OutputComparison {
  Comparison all;
  bool breaks_own_tolerance = false;  // one that the user set for that output
};

double tolerance_of(const std::string& output, const Tolerances& tolerances) {
  const auto own = tolerances.outputs.find(output);
  return own == tolerances.outputs.end() ? tolerances.relative : own->second;
}

OutputComparison compare_outputs(const ir::Graph& graph, const runtime::RunResult& expected,
                                 const runtime::RunResult& actual, const Tolerances& tolerances) {
  OutputComparison result;
  if (expected.outputs.size() != actual.outputs.size()) {
    return {{.difference = text("there are {} outputs instead of {}", actual.outputs.size(), expected.outputs.size())},
            true};
  }
  for (size_t i = 0; i < expected.outputs.size(); ++i) {
    const std::string& name = graph.outputs()[i]->name;
    const bool has_own = tolerances.outputs.contains(name);
    Comparison one = compare_output(expected.outputs[i], actual, i, tolerance_of(name, tolerances));
    if (one.difference) one.difference = text("output '{}': {}", name, *one.difference);
    result.breaks_own_tolerance = result.breaks_own_tolerance || (has_own && one.difference);
    result.all.add(one);
  }
  return result;
}

// It has a node whose output jumps when its input moves by a hair.
bool makes_choices(const ir::Model& model) {
  bool found = false;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    found = found || node.is("TopK") || node.is("ArgMax") || node.is("ArgMin") || node.is("NonMaxSuppression");
  });
  return found;
}

}  // namespace

std::vector<runtime::Expectations> expectations_for(const Executor& executor, const ir::Graph& expected,
                                                    std::span<const runtime::RunResult> expected_results,
                                                    const Tolerances& tolerances) {
  std::vector<runtime::Expectations> all;
  if (!executor.compares_on_device()) return all;
  for (const runtime::RunResult& result : expected_results) {
    runtime::Expectations& expectations = all.emplace_back();
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      expect(expectations, i, result.outputs[i], tolerance_of(expected.outputs()[i]->name, tolerances));
    }
  }
  return all;
}

Agreement find_agreement(Side expected, std::span<const runtime::RunResult> expected_results, Side actual,
                         std::span<const runtime::RunResult> actual_results, std::span<const TestCase> cases,
                         const Tolerances& tolerances) {
  Agreement agreement;
  for (size_t i = 0; i < actual_results.size(); ++i) {
    const auto [outputs, breaks_own] =
        compare_outputs(*expected.model.graph, expected_results[i], actual_results[i], tolerances);
    agreement.has_evidence = agreement.has_evidence || outputs.has_evidence;
    std::optional<StepwiseResult> steps;
    std::string obstacle;
    try {
      if (outputs.difference) steps = compare_stepwise(expected, actual, cases[i].feeds, tolerances.relative);
    } catch (const runtime::BackendError& error) {
      obstacle = "; it could not be followed step by step: " + describe(error.failure);
    }
    const bool excused = steps && !steps->first && tolerances.steps_suffice && !breaks_own;
    agreement.by_steps = agreement.by_steps || excused;
    agreement.error = std::max(agreement.error, excused ? steps->error : outputs.error);
    if (!outputs.difference || excused) continue;
    agreement.difference = *outputs.difference + obstacle;
    if (steps) agreement.divergence = steps->first;
    if (steps && !steps->first) *agreement.difference += "; no single step is beyond the tolerance, the errors add up";
    agreement.case_index = i;
    break;
  }
  return agreement;
}

Tolerances tolerances_for(const ir::Model& first, const ir::Model& second, const RunOptions& options, bool on_gpu) {
  if (options.tolerance) return {*options.tolerance, options.output_tolerances, false};
  const double before = default_tolerance(first);
  const double after = default_tolerance(second);
  // Errors that add up are the very thing to look for after a loss of precision.
  const bool steps_suffice = after <= before || makes_choices(first);
  return {std::max({before, after, on_gpu ? kGpuTolerance : 0}), options.output_tolerances, steps_suffice};
}

}  // namespace onnxvet::validate
