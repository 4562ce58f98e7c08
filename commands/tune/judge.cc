#include "commands/tune/judge.h"

#include <algorithm>

#include "validate/outputs/blanks.h"
#include "validate/prepare/open_choices.h"

namespace onnxvet::commands::tuning {
namespace {

// Whole networks err by 0.0004 to 0.001 in TF32.
constexpr double kLeastTf32Budget = 0.003;
// With more, a fault could hide in it.
constexpr double kMostTf32Budget = 0.1;
// Another kernel rounds other sums.
constexpr double kOverOriginalsError = 2;

std::vector<runtime::RunResult> run_cases(validate::Side side, runtime::Session& session,
                                          std::span<const runtime::Feeds> cases) {
  // Every graph is captured before any result counts, since a later capture may spoil an earlier one.
  if (side.executor.options.settings.uses_cuda_graph()) {
    for (const runtime::Feeds& feeds : cases) session.time_first_run(feeds);
  }
  // Random numbers can be compared only in a twin of the session that draws the reference's.
  std::optional<validate::Runner> twin;
  if (validate::has_open_choices(side.model)) twin.emplace(side.executor, side.model);
  std::vector<runtime::RunResult> runs;
  for (const runtime::Feeds& feeds : cases) {
    if (twin) session.time_first_run(feeds);
    runs.push_back(twin ? twin->run(feeds) : session.run(feeds));
  }
  return runs;
}

}  // namespace

Judge::Judge(validate::Side reference, const Workloads& workloads, Workers& workers, const RunOptions& options,
             std::optional<double> budget)
    : reference_(reference),
      workloads_(workloads),
      workers_(workers),
      options_(options),
      budget_(budget),
      blanks_(validate::find_blank_outputs(reference.model, workloads.cases(), workloads.results(),
                                           validate::tolerances_for(reference.model, reference.model, options, false))),
      noise_(reference) {}

std::vector<runtime::Feeds> Judge::feeds_for(const ir::Model& model) const {
  std::vector<runtime::Feeds> feeds;
  for (const validate::TestCase& inputs : workloads_.cases())
    feeds.push_back(validate::feeds_in_types_of(model, inputs.feeds));
  return feeds;
}

validate::Agreement Judge::judge(validate::Side side, runtime::Session& session, std::span<const runtime::Feeds> feeds,
                                 bool in_half) {
  const std::vector<runtime::RunResult> runs = run_cases(side, session, feeds);
  const validate::Results actual{side, runs};
  const bool in_tf32 = side.executor.multiplies_in_tf32();
  if (budget_ && (in_half || in_tf32)) return within(*budget_, actual).agreement;
  const bool is_coarser = validate::default_tolerance(side.model) > kLeastTf32Budget;
  return in_tf32 && !is_coarser ? judge_tf32(actual) : within_tolerance(actual);
}

validate::BudgetAgreement Judge::within(double budget, const validate::Results& actual) const {
  std::vector<validate::LeftPadding> paddings;
  for (const validate::TestCase& inputs : workloads_.cases())
    paddings.push_back(validate::left_padding(workloads_.plan(), inputs));
  return validate::find_agreement_within(budget, {reference_, workloads_.results()}, actual, blanks_, options_,
                                         paddings);
}

validate::Agreement Judge::within_tolerance(const validate::Results& actual) {
  const validate::Executor& executor = actual.side.executor;
  validate::Tolerances tolerances =
      validate::tolerances_for(reference_.model, actual.side.model, options_, executor.on_gpu());
  if (executor.multiplies_in_tf32()) validate::allow_for_tf32(tolerances);
  return validate::find_agreement(
      {reference_, workloads_.results()}, actual,
      {.cases = workloads_.cases(), .runs = workloads_.results(), .blanks = blanks_, .noise = noise_, .locates = false},
      tolerances);
}

validate::Agreement Judge::judge_tf32(const validate::Results& actual) {
  validate::Agreement agreement = within(kLeastTf32Budget, actual).agreement;
  if (!agreement.difference) return agreement;
  std::unique_lock lock(mutex_);
  if (!tf32_budget_) tf32_budget_ = measure_tf32_budget();
  lock.unlock();
  if (*tf32_budget_ > kLeastTf32Budget) agreement = within(*tf32_budget_, actual).agreement;
  // A budget knows nothing of ties, which reorder a detector's boxes. The noise floor does.
  return agreement.difference && validate::can_jump(reference_.model) ? within_tolerance(actual) : agreement;
}

// The original's error in a default session is TF32's doing only if it is gone without TF32.
double Judge::measure_tf32_budget() {
  validate::Executor worker = workers_.take();
  worker.options = {.tf32 = true, .optimize = true};
  const validate::Side original{worker, reference_.model};
  validate::Runs runs = worker.run(original.model, workloads_.cases());
  double budget = kLeastTf32Budget;
  if (!runs.failure)
    budget *= kOverOriginalsError * std::ranges::max(within(kLeastTf32Budget, {original, runs.results}).loads);
  bool is_tf32s = budget > kLeastTf32Budget && budget <= kMostTf32Budget;
  if (is_tf32s) {
    worker.options.tf32 = false;
    runs = worker.run(original.model, workloads_.cases());
    is_tf32s = !runs.failure && !within_tolerance({original, runs.results}).difference;
  }
  workers_.give_back(std::move(worker), !runs.failure);
  return is_tf32s ? budget : kLeastTf32Budget;
}

}  // namespace onnxvet::commands::tuning
