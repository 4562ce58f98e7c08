#pragma once

#include "validate/inputs/case_runner.h"

namespace onnxvet::validate {

struct FoundCases {
  std::vector<TestCase> cases;
  std::vector<runtime::RunResult> results;  // one for each case
  // The user's cases that failed; a batch of several where a batch of one runs; or, if nothing ran, the first attempt.
  std::vector<RefusedCase> refused;
};

// What a search wants of its cases, beside that they run.
class Goal {
 public:
  virtual ~Goal() = default;
  // Counts the run that was just made. Returns whether it reached a part of the model that none had before.
  virtual bool take(const TestCase& inputs) = 0;
  // Ways to settle some inputs that may reach what is left, the likeliest first.
  virtual std::vector<Given> hints() const = 0;
  // Whether to try large values and a long sequence too, at which clamps and windows begin to act.
  virtual bool wants_extremes() const { return false; }
  // How many outputs prove nothing after these runs.
  virtual size_t count_blank(const FoundCases& found) const = 0;
};

// The user's cases, or else generated ones at a few sizes and in a few styles, and at the sizes of `extra`. Then
// further ones, for as long as they bring `goal` nearer.
FoundCases find_cases(const InputPlan& plan, const Run& run, Goal* goal = nullptr, std::span<const Recipe> extra = {});

// The user's first case, or one that is generated.
FoundCases find_one_case(const InputPlan& plan, const Run& run);
// Likewise for timing, at sizes like those in real use.
FoundCases find_usual_case(const InputPlan& plan, const Run& run);

}  // namespace onnxvet::validate
