#include "commands/check/observe.h"

#include <algorithm>
#include <array>

#include "support/text.h"
#include "validate/testimony.h"

namespace onnxvet::commands {
namespace {

validate::Testimony testimony_of(const validate::Standing& standing, const validate::Witness& witness,
                                 bool is_reference, double tolerance) {
  if (standing.kind == validate::Standing::Kind::Absent && !standing.why.empty())
    return validate::abstain(witness, *standing.trial.failure);
  if (standing.kind != validate::Standing::Kind::Sound) {
    return {.abstention = standing.why.empty() ? "" : text("{}: {}", witness.name(), standing.why)};
  }
  validate::Testimony testimony{.agreement = standing.agreement, .tolerance = tolerance};
  // All that the reference has to show is that the model runs.
  if (is_reference) testimony.agreement.has_evidence = true;
  testimony.nodes_on_cpu = standing.trial.results.front().nodes_on_cpu;
  return testimony;
}

void fail_verdict(Verdict& verdict, const validate::Panel& panel, const validate::Baseline& baseline,
                  const Finding& finding) {
  const bool on_gpu = finding.id.starts_with("gpu");
  const auto found = std::find_if(panel.witnesses.begin(), panel.witnesses.end(),
                                  [&](const validate::Witness& witness) { return witness.on_gpu() == on_gpu; });
  verdict = {
      .status = Verdict::Status::Failed,
      .reason = finding.node.empty() ? finding.cause : text("{} '{}': {}", finding.op, finding.node, finding.cause),
      .backend = runtime::name_of(found->kind),
      .device = baseline.standings[static_cast<size_t>(found - panel.witnesses.begin())].device,
      .on_gpu = on_gpu,
      .test_shapes = verdict.test_shapes};
}

}  // namespace

Examination examine(const ir::Model& model, const RunOptions& options, Target target) {
  const validate::Panel panel = validate::convene(options, target);
  const validate::InputPlan plan(model, options);
  const bool has_gpu = !panel.witnesses.empty() && panel.witnesses.back().on_gpu();
  const std::array<validate::Recipe, 3> further{
      {{validate::Recipe::Scale::One}, {validate::Recipe::Scale::Tiny}, {validate::Recipe::Scale::Usual}}};
  validate::Baseline baseline =
      validate::run_baseline(model, panel, plan, options, std::span(further).first(has_gpu ? further.size() : 0));

  Examination examination{.findings = baseline.findings};
  for (const auto& [inputs, failure] : baseline.refused) {
    if (validate::is_inconclusive(failure) || failure.kind == runtime::Failure::Kind::TimedOut) continue;
    const validate::Witness& reference = panel.witnesses.front();
    examination.findings.push_back(
        validate::finding_of(reference.on_gpu() ? "gpu-failure" : "cpu-failure", failure, reference, inputs));
  }
  std::vector<validate::Testimony> testimonies;
  for (size_t i = 0; i < panel.witnesses.size() && (i == 0 || !baseline.cases.empty()); ++i) {
    const double tolerance = validate::tolerances_for(model, model, options, true).relative;
    testimonies.push_back(testimony_of(baseline.standings[i], panel.witnesses[i], i == 0, tolerance));
  }
  Verdict& verdict = examination.verdict = validate::reach_verdict(panel, baseline, testimonies);
  if (!verdict.on_gpu || panel.witnesses.front().on_gpu()) verdict.largest_error = verdict.tolerance = std::nullopt;
  if (!examination.findings.empty()) fail_verdict(verdict, panel, baseline, examination.findings.front());
  examination.requirement_met = validate::meets_requirement(verdict, options);
  examination.cases = std::move(baseline.cases);
  examination.refused = std::move(baseline.refused);
  return examination;
}

}  // namespace onnxvet::commands
