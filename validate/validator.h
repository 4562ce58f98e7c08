#pragma once

#include <future>

#include "validate/budget.h"
#include "validate/outcome.h"

namespace onnxvet::validate {

struct Validation {
  Verdict verdict;
  std::vector<Mismatch> mismatches;  // none unless the verdict is Failed
};

// Validates models that should equal an original.
class Validator {
 public:
  // Starts to run the original in the background. It must stay as it is while the validator lives.
  // The inputs are also steered into the branches of `other`, if there is one. Throws Error for options that do not
  // fit. `for_budget`: a candidate will be held to an error budget, which needs inputs more like real ones.
  Validator(const ir::Model& original, const RunOptions& options, const target::Spec& target,
            const ir::Model* other = nullptr, bool for_budget = false);

  // With a `budget`, the candidate is in half precision, and is held to that: see budget.h.
  Validation validate(const ir::Model& candidate, std::optional<double> budget = {}) const;
  // The largest load of these cases on one executor. It is infinite for a candidate that fails there.
  double load_of(const ir::Model& candidate, double budget, size_t executor, std::span<const size_t> cases) const;
  // Asks only the executor that made `mismatch`: what is wrong with this candidate, if anything.
  std::optional<Mismatch> recheck(const Mismatch& mismatch, const ir::Model& candidate) const;

  // Tells of the test inputs that the original refused.
  void add_notes(std::vector<std::string>& notes) const;
  // One that can run fragments while the others run the model.
  Executor fragment_executor() const;
  // Null if the original does not run.
  const TestCase* first_case() const { return baseline().cases.empty() ? nullptr : &baseline().cases.front(); }

  // Waits for the original's runs.
  const Baseline& baseline() const { return baseline_.get(); }
  const Executors& executors() const { return executors_; }
  const ir::Model& original() const { return original_; }

 private:
  Outcome validate_on(size_t executor, const ir::Model& candidate, std::optional<double> budget) const;
  void add_probe_mismatches(Outcome& outcome, size_t executor, const ir::Model& candidate, const Runs& runs) const;
  BudgetAgreement hold_to(double budget, const Results& expected, const Results& actual,
                          std::span<const TestCase> cases) const;
  Verdict without_cases(const ir::Model& candidate) const;

  const ir::Model& original_;
  const RunOptions& options_;
  Executors executors_;
  InputPlan plan_;
  std::shared_future<Baseline> baseline_;
};

}  // namespace onnxvet::validate
