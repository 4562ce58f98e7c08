#pragma once

#include "validate/stepwise.h"

namespace onnxvet::validate {

struct Tolerances {
  double relative = 0;
  std::map<std::string, double> outputs;
  // Whether outputs beyond the tolerance pass if every step on the way to them is within it.
  bool steps_suffice = true;
};

// Whether two runs on the same inputs gave the same.
struct Agreement {
  double error = 0;
  bool has_evidence = false;
  bool by_steps = false;                  // the outputs differ, and yet each step agrees
  std::optional<std::string> difference;  // in plain words
  std::optional<Divergence> divergence;   // where the difference begins, if that could be found
  size_t case_index = 0;                  // of the difference
};

// For each result, what lets `executor` make the comparisons of `find_agreement` on its device. Empty if it cannot.
std::vector<runtime::Expectations> expectations_for(const Executor& executor, const ir::Graph& expected,
                                                    std::span<const runtime::RunResult> expected_results,
                                                    const Tolerances& tolerances);

// Compares the outputs of each case that `actual` has results for, and looks closer where they differ.
Agreement find_agreement(Side expected, std::span<const runtime::RunResult> expected_results, Side actual,
                         std::span<const runtime::RunResult> actual_results, std::span<const TestCase> cases,
                         const Tolerances& tolerances);

// The user's tolerances, or else those for the types in the two models. A GPU sums in another order for each
// algorithm, and gets more room in float32.
Tolerances tolerances_for(const ir::Model& first, const ir::Model& second, const RunOptions& options, bool on_gpu);

}  // namespace onnxvet::validate
