#include "commands/check/observe.h"

#include <algorithm>
#include <array>

#include "support/text.h"
#include "validate/outcome.h"

namespace onnxvet::commands {
namespace {

validate::Outcome outcome_of(const validate::OriginalRun& original_run, const validate::Executor& executor,
                             bool is_reference, double tolerance) {
  if (original_run.kind == validate::OriginalRun::Kind::NotRun && !original_run.why.empty())
    return validate::unchecked_outcome(executor, *original_run.runs.failure);
  if (original_run.kind != validate::OriginalRun::Kind::Works) {
    return {.why_unchecked = original_run.why.empty() ? "" : text("{}: {}", executor.name(), original_run.why)};
  }
  validate::Outcome outcome{.agreement = original_run.agreement, .tolerance = tolerance};
  // All that the reference has to show is that the model runs.
  if (is_reference) outcome.agreement.has_evidence = true;
  outcome.nodes_on_cpu = original_run.runs.results.front().nodes_on_cpu;
  return outcome;
}

void fail_verdict(Verdict& verdict, const validate::Executors& executors, const validate::Baseline& baseline,
                  const Finding& finding) {
  const bool on_gpu = finding.id.starts_with("gpu");
  const auto found = std::find_if(executors.all.begin(), executors.all.end(),
                                  [&](const validate::Executor& executor) { return executor.on_gpu() == on_gpu; });
  verdict = {
      .status = Verdict::Status::Failed,
      .reason = finding.node.empty() ? finding.cause : text("{} '{}': {}", finding.op, finding.node, finding.cause),
      .backend = runtime::name_of(found->kind),
      .device = baseline.original_runs[static_cast<size_t>(found - executors.all.begin())].device,
      .on_gpu = on_gpu,
      .test_shapes = verdict.test_shapes};
}

}  // namespace

Observation observe_model(const ir::Model& model, const RunOptions& options, Target target) {
  const validate::Executors executors = validate::start_executors(options, target);
  const validate::InputPlan plan(model, options);
  const bool has_gpu = !executors.all.empty() && executors.all.back().on_gpu();
  const std::array<validate::Recipe, 3> further{
      {{validate::Recipe::Scale::One}, {validate::Recipe::Scale::Tiny}, {validate::Recipe::Scale::Usual}}};
  validate::Baseline baseline =
      validate::run_baseline(model, executors, plan, options, std::span(further).first(has_gpu ? further.size() : 0));

  Observation observation{.findings = baseline.findings};
  for (const auto& [inputs, failure] : baseline.refused) {
    if (validate::is_inconclusive(failure) || failure.kind == runtime::Failure::Kind::TimedOut) continue;
    const validate::Executor& reference = executors.all.front();
    observation.findings.push_back(
        validate::finding_of(reference.on_gpu() ? "gpu-failure" : "cpu-failure", failure, reference, inputs));
  }
  std::vector<validate::Outcome> outcomes;
  for (size_t i = 0; i < executors.all.size() && (i == 0 || !baseline.cases.empty()); ++i) {
    const double tolerance = validate::tolerances_for(model, model, options, true).relative;
    outcomes.push_back(outcome_of(baseline.original_runs[i], executors.all[i], i == 0, tolerance));
  }
  Verdict& verdict = observation.verdict = validate::reach_verdict(executors, baseline, outcomes);
  if (!verdict.on_gpu || executors.all.front().on_gpu()) verdict.largest_error = verdict.tolerance = std::nullopt;
  if (!observation.findings.empty()) fail_verdict(verdict, executors, baseline, observation.findings.front());
  observation.requirement_met = validate::meets_requirement(verdict, options);
  observation.cases = std::move(baseline.cases);
  observation.refused = std::move(baseline.refused);
  return observation;
}

}  // namespace onnxvet::commands
