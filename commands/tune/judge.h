#pragma once

#include <mutex>

#include "commands/tune/workers.h"
#include "commands/tune/workloads.h"
#include "validate/budget.h"

namespace onnxvet::commands::tuning {

// Holds what a session gives to what the original gives on the reference. Threads may share it.
//
// Float32 is held to its tolerance, and half precision to the error budget. TF32 has the digits of float16, so it is
// held to a budget too: the user's, or else one that follows from what TF32 does to the original itself.
class Judge {
 public:
  // All must outlive it. `budget` is the relative L2 error that the options allow, if they do.
  Judge(validate::Side reference, const Workloads& workloads, Workers& workers, const RunOptions& options,
        std::optional<double> budget);

  // Of each case, in the types that `model` takes.
  std::vector<runtime::Feeds> feeds_for(const ir::Model& model) const;
  // `session` runs the side's model, as the side's executor sets it up. Throws BackendError.
  validate::Agreement judge(validate::Side side, runtime::Session& session, std::span<const runtime::Feeds> feeds,
                            bool in_half);

 private:
  validate::BudgetAgreement within(double budget, const validate::Results& actual) const;
  validate::Agreement within_tolerance(const validate::Results& actual);
  validate::Agreement judge_tf32(const validate::Results& actual);
  double measure_tf32_budget();

  validate::Side reference_;
  const Workloads& workloads_;
  Workers& workers_;
  const RunOptions& options_;
  std::optional<double> budget_;
  std::vector<std::string> blanks_;
  validate::NoiseFloor noise_;
  std::mutex mutex_;
  std::optional<double> tf32_budget_;
};

}  // namespace onnxvet::commands::tuning
