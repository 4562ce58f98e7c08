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
  if (budget_ && (in_half || in_tf32)) return within(for_each_output(*budget_), actual).agreement;
  const bool is_coarser = validate::default_tolerance(side.model) > kLeastTf32Budget;
  return in_tf32 && !is_coarser ? judge_tf32(actual) : within_tolerance(actual);
}

std::vector<double> Judge::for_each_output(double budget) const {
  return std::vector(reference_.model.graph->outputs().size(), budget);
}

validate::BudgetAgreement Judge::within(std::span<const double> budgets, const validate::Results& actual) const {
  std::vector<validate::LeftPadding> paddings;
  for (const validate::TestCase& inputs : workloads_.cases())
    paddings.push_back(validate::left_padding(workloads_.plan(), inputs));
  return validate::find_agreement_within(budgets, {reference_, workloads_.results()}, actual, blanks_, options_,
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
  validate::Agreement agreement = within(for_each_output(kLeastTf32Budget), actual).agreement;
  if (!agreement.difference) return agreement;
  std::unique_lock lock(mutex_);
  if (!tf32_budgets_) tf32_budgets_ = measure_tf32_budgets();
  lock.unlock();
  const validate::BudgetAgreement budgeted = within(*tf32_budgets_, actual);
  if (!budgeted.agreement.difference || !validate::can_jump(reference_.model)) return budgeted.agreement;
  // A budget knows nothing of ties, which reorder a detector's boxes. The noise floor does. But an output that is over
  // its budget with no element far off has met no tie.
  const validate::Agreement with_ties = within_tolerance(actual);
  for (size_t i = 0; i < with_ties.outputs.size(); ++i) {
    if (budgeted.output_loads[i] > 1 && !with_ties.outputs[i].noise_floor) return budgeted.agreement;
  }
  return with_ties;
}

// The original's error in a default session is TF32's doing only if it is gone without TF32.
std::vector<double> Judge::measure_tf32_budgets() {
  validate::Executor worker = workers_.take();
  worker.options = {.tf32 = true, .optimize = true};
  const validate::Side original{worker, reference_.model};
  const std::vector<double> least = for_each_output(kLeastTf32Budget);
  std::vector<double> budgets = least;
  validate::Runs runs = worker.run(original.model, workloads_.cases());
  if (!runs.failure) {
    const std::vector<double> loads = within(least, {original, runs.results}).output_loads;
    for (size_t i = 0; i < budgets.size(); ++i) {
      const double needed = kLeastTf32Budget * kOverOriginalsError * loads[i];
      if (needed <= kMostTf32Budget) budgets[i] = std::max(needed, kLeastTf32Budget);
    }
  }
  if (budgets != least) {
    worker.options.tf32 = false;
    runs = worker.run(original.model, workloads_.cases());
    if (runs.failure || within_tolerance({original, runs.results}).difference) budgets = least;
  }
  workers_.give_back(std::move(worker), !runs.failure);
  return budgets;
}

}  // namespace onnxvet::commands::tuning
