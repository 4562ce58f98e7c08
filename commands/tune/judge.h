#pragma once

#include <mutex>

#include "commands/tune/workers.h"
#include "commands/tune/workloads.h"
#include "validate/budget.h"

namespace onnxvet::commands::tuning {

// Holds what a session gives to what the original gives on the reference. Threads may share it.
//
// Float32 is held to its tolerance, and half precision to the error budget. TF32 has the digits of float16, so it is
// held to a budget too: the user's, or else one that follows from what TF32 does to that output of the original.
class Judge {
 public:
  // All must outlive it. `budget` is the relative L2 error that the options allow, if they do.
  Judge(validate::Side reference, const Workloads& workloads, Workers& workers, const RunOptions& options,
        std::optional<double> budget);

  // Of each case, in the types that `model` takes.
  std::vector<runtime::Feeds> feeds_for(const ir::Model& model) const;
  const std::string& shapes_of(size_t case_index) const { return workloads_.cases()[case_index].shapes; }
  // `session` runs the side's model, as the side's executor sets it up. Throws BackendError.
  validate::Agreement judge(validate::Side side, runtime::Session& session, std::span<const runtime::Feeds> feeds,
                            bool in_half);

 private:
  std::vector<double> for_each_output(double budget) const;
  validate::BudgetAgreement within(std::span<const double> budgets, const validate::Results& actual) const;
  validate::Agreement within_tolerance(const validate::Results& actual);
  validate::Agreement judge_tf32(const validate::Results& actual);
  std::vector<double> measure_tf32_budgets();

  validate::Side reference_;
  const Workloads& workloads_;
  Workers& workers_;
  const RunOptions& options_;
  std::optional<double> budget_;
  std::vector<std::string> blanks_;
  validate::NoiseFloor noise_;
  std::mutex mutex_;
  std::optional<std::vector<double>> tf32_budgets_;
};

}  // namespace onnxvet::commands::tuning
