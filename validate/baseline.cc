#include "validate/baseline.h"

#include <algorithm>
#include <future>

#include "validate/inputs/decoders.h"
#include "validate/lost_kernel.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendError;
using runtime::Failure;
using Kind = OriginalRun::Kind;

void run_reference(Baseline& baseline, Side side, const InputPlan& plan, const RunOptions& options,
                   const Wishes& wishes) {
  CoverageGoal goal(side, wishes.other, options);
  const Run run = [&](const runtime::Feeds& feeds) { return goal.run(feeds); };
  FoundCases found = find_cases(plan, run, &goal, wishes.sizes);
  if (wishes.own_caches) give_own_caches(found, plan, run);
  OriginalRun& original_run = baseline.original_runs.front();
  original_run.runs.results = std::move(found.results);
  baseline.cases = std::move(found.cases);
  baseline.refused = std::move(found.refused);
  if (baseline.cases.empty()) {
    const Failure& failure = *(original_run.runs.failure = baseline.refused.front().failure);
    original_run.kind =
        is_inconclusive(failure) || failure.kind == Failure::Kind::TimedOut ? Kind::NotRun : Kind::Faulty;
    original_run.why = describe(failure);
    return;
  }
  original_run.kind = Kind::Works;
  original_run.device = side.executor.backend->device();
  baseline.blanks = goal.blanks(baseline.cases, original_run.runs.results);
  baseline.unreached = goal.own().unreached(baseline.blanks);
  if (goal.other()) baseline.unreached_in_other = goal.other()->unreached(baseline.blanks);
  baseline.routes = goal.routes();
  baseline.needs_several_cases = goal.needs_several_cases();
}

// The session opens while the reference is still looking for cases.
OriginalRun run_beside(Side side, const Baseline& baseline, const std::shared_future<void>& cases_found) {
  OriginalRun original_run;
  try {
    original_run.device = side.executor.backend->device();
    Runner runner(side.executor, side.model);
    runner.open();
    cases_found.get();
    for (const TestCase& inputs : baseline.cases_for(side.executor))
      original_run.runs.results.push_back(runner.run(inputs.feeds));
  } catch (const BackendError& error) {
    original_run.runs.failure = error.failure;
  }
  return original_run;
}

void add_once(std::vector<Symptom>& symptoms, Symptom symptom) {
  const auto same = [&](const Symptom& other) {
    return other.kind == symptom.kind && other.on_gpu == symptom.on_gpu && other.node() == symptom.node();
  };
  if (std::ranges::none_of(symptoms, same)) symptoms.push_back(std::move(symptom));
}

void add_probe_symptoms(Baseline& baseline, const Executors& executors, size_t index) {
  const Runs& runs = baseline.original_runs[index].runs;
  for (size_t i = 0; i < runs.results.size(); ++i) {
    for (const Failure& failure : runs.results[i].probe_failures) {
      add_once(baseline.symptoms, symptom_on(executors, index, Symptom::Kind::ProbeFails, baseline.cases[i], failure));
    }
  }
}

// Holds the executor to the reference: a wrong kernel would be equally wrong in the original and in the result.
void assess(Baseline& baseline, const Executors& executors, size_t index, const ir::Model& model,
            const RunOptions& options) {
  OriginalRun& original_run = baseline.original_runs[index];
  const Runs& runs = original_run.runs;
  if (runs.failure) {
    original_run.why = describe(*runs.failure);
    // The reference ran, so it is the runtime's own fusions that made a node without a kernel.
    const Executor& executor = executors.all[index];
    const bool lost_kernel = executor.options.optimize && runtime_lacks_kernel(executor, *runs.failure);
    if ((is_inconclusive(*runs.failure) && !lost_kernel) || runs.failure->kind == Failure::Kind::TimedOut) return;
    original_run.kind = Kind::Faulty;
    add_once(baseline.symptoms,
             symptom_on(executors, index, Symptom::Kind::Fails, baseline.cases[runs.results.size()], *runs.failure));
    return;
  }
  Tolerances tolerances = tolerances_for(model, model, options, true);
  // The user's tolerance is for the rewrites. Between two backends, rounding is nobody's fault.
  for (Tolerance& tolerance : tolerances.outputs) tolerance.is_users = false;
  original_run.agreement =
      find_agreement({{executors.all.front(), model}, baseline.original_runs.front().runs.results},
                     {{executors.all[index], model}, runs.results}, baseline.reference(), tolerances);
  const Agreement& agreement = original_run.agreement;
  original_run.kind = agreement.difference ? Kind::Faulty : Kind::Works;
  if (!agreement.difference) return;
  original_run.why = "it differs from the CPU";
  Symptom symptom = symptom_on(executors, index, Symptom::Kind::Differs, baseline.cases[agreement.case_index]);
  symptom.difference = *agreement.difference;
  symptom.divergence = agreement.divergence;
  add_once(baseline.symptoms, std::move(symptom));
}

}  // namespace

Symptom symptom_on(const Executors& executors, size_t executor, Symptom::Kind kind, const TestCase& inputs,
                   const Failure& failure) {
  return {kind, executor, executors.all[executor].name(), executors.all[executor].on_gpu(), inputs, failure};
}

Baseline run_baseline(const ir::Model& model, const Executors& executors, const InputPlan& plan,
                      const RunOptions& options, const Wishes& wishes) {
  const std::vector<Executor>& all = executors.all;
  Baseline baseline{.original_runs = std::vector<OriginalRun>(all.size())};
  if (all.empty()) return baseline;
  const Side reference{all.front(), model};
  baseline.noise = std::make_unique<NoiseFloor>(reference);
  const std::shared_future<void> cases_found =
      std::async(std::launch::async, [&] { run_reference(baseline, reference, plan, options, wishes); });
  std::vector<std::future<OriginalRun>> others;
  for (size_t i = 1; i < all.size(); ++i) {
    others.push_back(std::async(std::launch::async,
                                [&, i, cases_found] { return run_beside({all[i], model}, baseline, cases_found); }));
  }
  cases_found.get();
  for (size_t i = 1; i < all.size(); ++i) {
    baseline.original_runs[i] = others[i - 1].get();
    if (!baseline.cases.empty()) assess(baseline, executors, i, model, options);
  }
  for (size_t i = 0; i < all.size(); ++i) add_probe_symptoms(baseline, executors, i);
  return baseline;
}

}  // namespace onnxvet::validate
