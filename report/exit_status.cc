#include <algorithm>
#include <array>

#include "onnxvet/folder.h"

namespace onnxvet {
namespace {

bool has_error(const std::vector<Finding>& findings) {
  return std::any_of(findings.begin(), findings.end(), [](const Finding& finding) {
    return finding.severity == Finding::Severity::Error && !finding.repaired;
  });
}

bool has_finding(const Report& report) {
  if (report.command == "reduce") return !report.after && report.requirement_met;
  if (report.verdict.status == Verdict::Status::Failed) return true;
  // A hazard that the input brought is reported, and no failure.
  if (report.command == "optimize" || report.command == "tune") return false;
  return has_error(report.findings);
}

}  // namespace

int exit_status(const Report& report) {
  if (has_finding(report)) return 1;
  const bool nothing_compared = report.command == "compare" && report.verdict.status == Verdict::Status::NotChecked;
  return !report.requirement_met || nothing_compared ? 3 : 0;
}

int exit_status(const FolderReport& report) {
  constexpr std::array kFromBestToWorst = {0, 3, 1, 2};
  const auto badness = [&](int status) { return std::ranges::find(kFromBestToWorst, status); };
  int worst = 0;
  for (const FolderReport::Model& model : report.models)
    worst = std::ranges::max(worst, model.report ? exit_status(*model.report) : 2, {}, badness);
  return worst;
}

int exit_status(const Diagnosis& diagnosis) {
  const bool trial_failed = std::any_of(diagnosis.trials.begin(), diagnosis.trials.end(),
                                        [](const Trial& trial) { return trial.status == Verdict::Status::Failed; });
  return trial_failed || has_error(diagnosis.findings) ? 1 : 0;
}

int exit_status(const BenchReport& report) { return report.measured ? 0 : 3; }

}  // namespace onnxvet
