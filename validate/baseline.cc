#include "validate/baseline.h"

#include <algorithm>
#include <future>

#include "support/text.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendError;
using runtime::Failure;
using Kind = Standing::Kind;

void add_extra_cases(FoundCases& found, Runner& runner, const InputPlan& plan, std::span<const Recipe> extra) {
  for (const Recipe& recipe : extra) {
    try {
      TestCase inputs = plan.make(recipe);
      const auto same = [&](const TestCase& other) { return other.sizes == inputs.sizes; };
      if (std::any_of(found.cases.begin(), found.cases.end(), same)) continue;
      found.results.push_back(runner.run(inputs.feeds));
      found.cases.push_back(std::move(inputs));
    } catch (const BackendError&) {  // NOLINT(bugprone-empty-catch): the model need not accept these sizes
    }
  }
}

void run_reference(Baseline& baseline, Side side, const InputPlan& plan, std::span<const Recipe> extra) {
  Runner runner(side.witness, side.model);
  FoundCases found = plan.find([&](const runtime::Feeds& feeds) { return runner.run(feeds); });
  if (!found.cases.empty() && !found.cases.front().from_user) add_extra_cases(found, runner, plan, extra);
  Standing& standing = baseline.standings.front();
  standing.trial.results = std::move(found.results);
  baseline.cases = std::move(found.cases);
  baseline.refused = std::move(found.refused);
  if (baseline.cases.empty()) {
    const Failure& failure = *(standing.trial.failure = baseline.refused.front().failure);
    standing.kind = is_inconclusive(failure) || failure.kind == Failure::Kind::TimedOut ? Kind::Absent : Kind::Faulty;
    standing.why = describe(failure);
    return;
  }
  standing.kind = Kind::Sound;
  standing.device = side.witness.backend->device();
}

// The session opens while the reference is still looking for cases.
Standing run_beside(Side side, const Baseline& baseline, const std::shared_future<void>& cases_found) {
  Standing standing;
  try {
    standing.device = side.witness.backend->device();
    Runner runner(side.witness, side.model);
    runner.open();
    cases_found.get();
    for (const TestCase& inputs : baseline.cases_for(side.witness))
      standing.trial.results.push_back(runner.run(inputs.feeds));
  } catch (const BackendError& error) {
    standing.trial.failure = error.failure;
  }
  return standing;
}

Finding difference_finding(const Agreement& agreement, const Witness& witness, const TestCase& inputs) {
  Finding finding{.id = witness.on_gpu() ? "gpu-differs" : "cpu-differs",
                  .cause = text("{} differs from the CPU: {}", witness.name(), *agreement.difference)};
  finding.evidence = text("run on {} with {}", witness.name(), inputs.shapes);
  if (const std::optional<Divergence>& at = agreement.divergence) {
    finding.node = at->node;
    finding.op = at->op;
    finding.shapes = at->shapes;
    finding.cause = text("from the same inputs, {} and the CPU compute different values for '{}': {}", witness.name(),
                         at->value, at->how);
  }
  return finding;
}

void add_once(std::vector<Finding>& findings, Finding finding) {
  const auto same = [&](const Finding& other) { return other.id == finding.id && other.node == finding.node; };
  if (std::none_of(findings.begin(), findings.end(), same)) findings.push_back(std::move(finding));
}

void add_probe_findings(Baseline& baseline, const Witness& witness, const Trial& trial) {
  for (size_t i = 0; i < trial.results.size(); ++i) {
    for (const Failure& failure : trial.results[i].probe_failures) {
      add_once(baseline.findings, finding_of("gpu-probe", failure, witness, baseline.cases[i]));
    }
  }
}

// Holds the witness to the reference: a wrong kernel would be equally wrong in the original and in the result.
void assess(Standing& standing, Baseline& baseline, Side reference, const Witness& witness, const RunOptions& options) {
  const Trial& trial = standing.trial;
  if (trial.failure) {
    standing.why = describe(*trial.failure);
    if (is_inconclusive(*trial.failure) || trial.failure->kind == Failure::Kind::TimedOut) return;
    standing.kind = Kind::Faulty;
    add_once(baseline.findings, finding_of(witness.on_gpu() ? "gpu-failure" : "cpu-failure", *trial.failure, witness,
                                           baseline.cases[trial.results.size()]));
    return;
  }
  Tolerances tolerances = tolerances_for(reference.model, reference.model, options, true);
  tolerances.steps_suffice = true;
  standing.agreement = find_agreement(reference, baseline.standings.front().trial.results, {witness, reference.model},
                                      trial.results, baseline.cases, tolerances);
  const Agreement& agreement = standing.agreement;
  standing.kind = agreement.difference ? Kind::Faulty : Kind::Sound;
  if (!agreement.difference) return;
  standing.why = "it differs from the CPU";
  add_once(baseline.findings, difference_finding(agreement, witness, baseline.cases[agreement.case_index]));
}

}  // namespace

Finding finding_of(std::string id, const Failure& failure, const Witness& witness, const TestCase& inputs) {
  return {.id = std::move(id),
          .node = failure.node,
          .op = failure.op,
          .cause = failure.message,
          .evidence = text("run on {} with {}", witness.name(), inputs.shapes),
          .fault = fault_of(failure)};
}

Baseline run_baseline(const ir::Model& model, const Panel& panel, const InputPlan& plan, const RunOptions& options,
                      std::span<const Recipe> extra) {
  const std::vector<Witness>& witnesses = panel.witnesses;
  Baseline baseline{.standings = std::vector<Standing>(witnesses.size())};
  if (witnesses.empty()) return baseline;
  const Side reference{witnesses.front(), model};
  const std::shared_future<void> cases_found =
      std::async(std::launch::async, [&] { run_reference(baseline, reference, plan, extra); });
  std::vector<std::future<Standing>> others;
  for (size_t i = 1; i < witnesses.size(); ++i) {
    others.push_back(std::async(
        std::launch::async, [&, i, cases_found] { return run_beside({witnesses[i], model}, baseline, cases_found); }));
  }
  cases_found.get();
  for (size_t i = 1; i < witnesses.size(); ++i) {
    baseline.standings[i] = others[i - 1].get();
    if (!baseline.cases.empty()) assess(baseline.standings[i], baseline, reference, witnesses[i], options);
  }
  for (size_t i = 0; i < witnesses.size(); ++i) add_probe_findings(baseline, witnesses[i], baseline.standings[i].trial);
  return baseline;
}

}  // namespace onnxvet::validate
