#include <algorithm>
#include <set>

#include "commands/check/join.h"
#include "commands/check/predict.h"
#include "commands/check/speed.h"
#include "commands/common/hazards.h"
#include "commands/common/models.h"
#include "commands/common/release.h"
#include "commands/common/result_writer.h"
#include "commands/optimize/rounds.h"
#include "commands/optimize/target_gate.h"
#include "commands/tune/saved_settings.h"
#include "ir/copy.h"
#include "ir/infer/inference.h"
#include "onnxvet/onnxvet.h"
#include "passes/engine/driver.h"
#include "report/summary.h"
#include "support/file.h"
#include "support/text.h"
#include "target/registry.h"

namespace onnxvet {
namespace {

using namespace commands;

using Status = Verdict::Status;

size_t count_errors(const Problems& problems) { return std::ranges::count_if(problems, &Problem::is_error); }

// Functions are inlined only if a hazard does not show without.
passes::Rules repair_rules(const ir::Model& model, const target::Spec& target, const Problems& problems) {
  passes::Selection selection{.only = {"repair/*"}};
  if (!model.functions.empty()) {
    ir::Inference(model).infer_model();
    if (count_errors(find_hazards(model, target)) < count_errors(problems)) selection.only.emplace_back(kInlineRules);
  }
  return passes::select_rules(passes::builtin_rules(), selection, target);
}

// Each error of `before` is repaired unless `after` has it still; what only `after` has is added.
void settle_problems(Problems& before, Problems after) {
  std::set<std::pair<std::string, std::string>> known;
  std::set<std::pair<std::string, std::string>> remaining;
  for (const Problem& problem : after) {
    if (problem.is_error()) remaining.insert(problem.key());
  }
  for (Problem& problem : before) {
    if (!problem.is_error()) continue;
    known.insert(problem.key());
    problem.repaired = !remaining.contains(problem.key());
  }
  for (Problem& problem : after) {
    if (problem.is_error() && !known.contains(problem.key())) before.push_back(std::move(problem));
  }
  put_errors_first(before);
}

bool made_repair(const Report& report) {
  return std::ranges::any_of(report.rewrites,
                             [](const RewriteRecord& made) { return made.rule.starts_with("repair/"); });
}

std::nullopt_t give_up(const std::string& why, Report& report) {
  report.notes.push_back("nothing was written, because " + why);
  return std::nullopt;
}

// Nothing if no repair applies or the result is not equal.
std::optional<ir::Model> repair(ir::Model model, const CheckOptions& options, CheckResult& checked, Report& report) {
  const bool original_runs = checked.runs;
  const OptimizeOptions settings{.target = options.target,
                                 .deployment = options.deployment,
                                 .fuse = Fuse::Always,
                                 .validate = original_runs,
                                 .sketches = options.sketches,
                                 .run = options.run};
  const target::Spec target = target::spec_for(options.target, options.deployment);
  TargetGate gate(target, settings);
  for (const Problem& problem : checked.problems) {
    if (problem.is_error() && problem.hazard) gate.demand_repair(problem.place.origin, problem.id());
  }
  const passes::Rules rules = repair_rules(model, target, checked.problems);
  Report attempt;
  std::optional<ir::Model> result = optimize_model(std::move(model), rules, settings, attempt, &gate).model;
  report.rejections = std::move(attempt.rejections);
  if (!result) return give_up("the repair could not be verified: " + attempt.verdict.reason, report);
  if (!made_repair(attempt)) return give_up("no equal form that the target takes is known", report);

  CheckResult after = check_model(*result, options);
  if (!original_runs && after.verdict.status == Status::Failed) {
    return give_up("the repaired model does not run either: " + after.verdict.reason, report);
  }
  if (has_error(after.problems)) report.notes.emplace_back("no equal form is known for the errors that remain");
  settle_problems(checked.problems, std::move(after.problems));
  report.rewrites = std::move(attempt.rewrites);
  report.assumptions = std::move(attempt.assumptions);
  report.verdict = attempt.verdict;
  report.requirement_met = attempt.requirement_met;
  if (!original_runs) {
    report.verdict = after.verdict;
    report.verdict.status = Status::NotChecked;
    if (after.runs) report.verdict.reason = "the repaired model runs, but was not compared: the original does not run";
    report.requirement_met = after.requirement_met;
  }
  return result;
}

// Each note of `speed` is repaired unless the repaired model has it still.
void settle_speed(Speed& speed, const Speed& after) {
  std::set<std::pair<std::string, std::string>> remaining;
  for (const Problem& note : after.notes) remaining.insert(note.key());
  // Such a note names only the first of several nodes.
  const auto is_summary = [&](const Problem& note) {
    return note.kind == Problem::Kind::DynamicConvolution ||
           (note.kind == Problem::Kind::NoCudaGraph && after.cuda_graph == false);
  };
  for (Problem& note : speed.notes) note.repaired = !remaining.contains(note.key()) && !is_summary(note);
  speed.cuda_graph = after.cuda_graph;
}

// Writes the repaired model, or the given one if it needs no repair.
void write_repaired(const ir::Model& model, const CheckOptions& options, CheckResult& checked, Speed& speed,
                    Report& report) {
  const ResultWriter writer(model, options.run);
  const Problems unrepaired = checked.problems;
  const bool must_repair = has_error(unrepaired) || has_error(speed.notes);
  const bool may_repair = std::ranges::count(speed.notes, Problem::Kind::RunsOnCpu, &Problem::kind) > 0;
  const std::optional<ir::Model> repaired =
      must_repair || may_repair ? repair(ir::copy_model(model), options, checked, report) : std::nullopt;
  if (!repaired && must_repair) return;
  if (!repaired) report.notes.clear();
  if (!writer.write(repaired ? *repaired : model, options.repair_path, {}, report)) {
    checked.problems = unrepaired;
    report.rewrites.clear();
    report.assumptions.clear();
    give_up(report.verdict.reason, report);
  } else if (repaired) {
    settle_speed(speed, predict_speed(*repaired, target::spec_for(options.target, options.deployment)));
  } else {
    report.notes.emplace_back(may_repair
                                  ? "no equal form that stays on the GPU was found, so the model was written as it is"
                                  : "there is nothing to repair, so the model was written as it is");
  }
}

// A run that went well here says nothing against an Error that is about another provider or release.
void fail_for_errors(Report& report) {
  const auto is_open = [](const Finding& finding) {
    return finding.severity == Finding::Severity::Error && !finding.repaired;
  };
  const auto open = std::ranges::count_if(report.findings, is_open);
  if (open == 0) return;
  report.verdict.status = Status::Failed;
  report.verdict.reason = text("{} {} for the target {}", open, open == 1 ? "error" : "errors", report.target);
}

}  // namespace

Report check(const ModelSource& model, const CheckOptions& given) {
  const CheckOptions options = with_release(given);
  const bool wants_repair = !options.repair_path.empty();
  if (wants_repair) require_model_path(options.repair_path);
  const ir::Model loaded = load(model);
  CheckResult checked = check_model(loaded, options);
  const target::Spec target = target::spec_for(options.target, options.deployment);
  Speed speed = predict_speed(loaded, target);
  if (given.deployment.ort_version.empty()) append(checked.problems, predict_for_older_releases(loaded, options));
  Report report{.command = "check",
                .target = target.name,
                .before = report::summarize(loaded, model.path),
                .verdict = std::move(checked.verdict),
                .requirement_met = checked.requirement_met,
                .ort_version = options.deployment.ort_version};
  if (wants_repair) write_repaired(loaded, options, checked, speed, report);
  note_newer_parts(loaded, report);
  report.cuda_graph = speed.cuda_graph;
  append(checked.problems, std::move(speed.notes));
  put_errors_first(checked.problems);
  report.findings = to_findings(checked.problems, options.sketches);
  tuning::check_saved_settings(model, loaded, options, report);
  fail_for_errors(report);
  return report;
}

}  // namespace onnxvet
