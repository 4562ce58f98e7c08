#include <algorithm>

#include "commands/common/hazards.h"
#include "commands/common/models.h"
#include "commands/common/release.h"
#include "commands/common/reproduction.h"
#include "commands/common/result_writer.h"
#include "commands/common/session_file.h"
#include "commands/common/stage.h"
#include "commands/optimize/conversion.h"
#include "commands/optimize/idle_options.h"
#include "commands/optimize/interface.h"
#include "commands/optimize/precision/options.h"
#include "commands/optimize/rounds.h"
#include "commands/optimize/steps.h"
#include "ir/edit/metadata.h"
#include "ir/ops/masks.h"
#include "ir/ops/versions.h"
#include "onnxvet/onnxvet.h"
#include "passes/engine/driver.h"
#include "report/summary.h"
#include "support/error.h"
#include "target/ort/releases.h"
#include "target/registry.h"
#include "validate/executors.h"

namespace onnxvet {
namespace {

using namespace commands;

passes::Rules select_rules(const OptimizeOptions& options, const target::Spec& target) {
  passes::Selection selection{options.only, options.enable, options.disable};
  // `--only` does not take back a conversion that another flag asks for.
  if (options.opset) selection.enable.emplace_back("opset/convert");
  if (options.fp16) selection.enable.emplace_back("half/convert");
  passes::Rules rules = passes::select_rules(passes::builtin_rules(), selection, target);
  const auto lacks = [&](std::string_view name) {
    return std::none_of(rules.begin(), rules.end(), [&](const passes::Rule& rule) { return rule.name == name; });
  };
  if (options.opset && lacks("opset/convert")) fail("--opset needs the rule opset/convert, which is disabled");
  if (options.fp16 && lacks("half/convert"))
    fail("{} needs the rule half/convert, which is disabled", precision_flag(options));
  return rules;
}

void note_overridable_initializers(const ir::Model& model, Report& report) {
  const size_t count = model.graph->inputs().size() - model.graph->required_inputs().size();
  if (count == 0 || model.ir_version < 4) return;
  report.notes.push_back(
      text("{} also listed as {}, which a caller may override, so nothing is folded into {}; "
           "--freeze-initializers makes {}",
           count == 1 ? "1 initializer is" : text("{} initializers are", count), count == 1 ? "an input" : "inputs",
           count == 1 ? "it" : "them", count == 1 ? "it a constant" : "them constants"));
}

// No patch adds a hazard, so those that remain are the input's own.
Problems remaining_hazards(const ir::Model& result, const target::Spec& target) {
  Problems hazards = find_hazards(result, target);
  if (target.portable) std::erase_if(hazards, [](const Problem& hazard) { return !hazard.is_error(); });
  return hazards;
}

// A session whose GPU provider does not load falls back on the CPU provider without an error.
void note_wrong_values_on_cpu(const ir::Model& result, const target::Spec& target, Report& report) {
  if (!target.on_gpu || target.portable) return;
  const target::Spec cpu = target::spec_for(Target::OrtCpu, {to_string(target.stack.ort)});
  for (const Problem& problem : find_hazards(result, cpu)) {
    if (problem.hazard->constraint->effect != target::Constraint::Effect::WrongValues) continue;
    report.notes.push_back(
        text("the result is for the {} provider only: the CPU provider of ONNX Runtime {} gives wrong values for its "
             "{} ({})",
             target.provider, to_string(cpu.stack.ort), problem.place.op, problem.id()));
    return;
  }
}

// Whoever gets the file without its report can still learn of it.
void record_right_padding(ir::Model& result, const Report& report) {
  if (std::ranges::count(report.assumptions, std::string(ir::kRightPadded), &Assumption::condition) == 0) return;
  ir::set_metadata(result, "onnxvet.assume", "right-padded");
}

// Not a part of optimize_edited, since `tune` holds each of its sessions to the budget.
void note_unchecked_budget(const OptimizeOptions& options, Report& report) {
  if (!report.precision || report.precision->half_nodes == 0 || !report.verdict.outputs.empty()) return;
  report.notes.push_back(
      text("with no run, {} does not check the error budget, nor see which values leave the range of its type",
           precision_flag(options)));
}

struct Result {
  std::optional<ir::Model> model;
  ResultWriter writer;
};

Result make_result(const ModelSource& source, const OptimizeOptions& options, Report& report) {
  Original original = load_edited(source, options, report);
  ResultWriter writer = options.validate ? ResultWriter(original.model, options.run) : ResultWriter();
  std::optional<ir::Model> result = optimize_edited(std::move(original), options, report);
  if (result) note_unchecked_budget(options, report);
  return {std::move(result), std::move(writer)};
}

}  // namespace

Original commands::load_edited(const ModelSource& source, const OptimizeOptions& options, Report& report) {
  const Stage stage("loading", report, options.run);
  Original original{load(source)};
  report.before = report::summarize(original.model, source.path);
  original.rows = edit_interface(original.model, options, report);
  note_newer_parts(original.model, report);
  note_overridable_initializers(original.model, report);
  return original;
}

void commands::limit_by_rows(const Verdict& rows, const OptimizeOptions& options, Report& report) {
  if (rows.status == Verdict::Status::Verified || !options.validate) return;
  report.verdict = rows;
  report.verdict.reason = "the rows of a larger batch were held to the original, one batch at a time: " + rows.reason;
  report.requirement_met = validate::meets_requirement(report.verdict, options.run);
}

std::optional<ir::Model> commands::optimize_edited(Original edited, const OptimizeOptions& given, Report& report) {
  auto& [original, rows] = edited;
  const OptimizeOptions released = with_release(given, given.validate);
  const target::Spec target = target::spec_for(released.target, released.deployment);
  OptimizeOptions options = with_precision(released, target);
  report.command = "optimize";
  report.target = target.name;
  report.ort_version = options.deployment.ort_version;
  const passes::Rules rules = select_rules(options, target);
  if (rows) limit_by_rows(*rows, options, report);
  if (report.verdict.status == Verdict::Status::Failed || !report.requirement_met) return {};
  if (options.opset == kLatestOpset)
    options.opset = std::max(original.opset(), std::min(ir::kNewestOpset, target::release_for(target.stack.ort).opset));
  require_type_in_opset(options, original.opset());
  const ConversionCheck conversion(original, target, options);
  auto [result, symptoms] = optimize_model(std::move(original), rules, options, report);
  if (rows && result) limit_by_rows(*rows, options, report);
  if (result) note_idle_options(*result, options, report);
  if (result) record_right_padding(*result, report);
  Problems problems;
  if (result && options.constraints) {
    problems = remaining_hazards(*result, target);
    append(problems, conversion.judge(*result));
    note_wrong_values_on_cpu(*result, target, report);
  }
  for (const validate::Symptom& symptom : symptoms) {
    join_with_predictions(problem_seen(symptom, result ? node_named_by(symptom, *result) : nullptr), problems);
  }
  report.findings = to_findings(problems);
  return std::move(result);
}

Report optimize(const ModelSource& model, const std::string& output_path, const OptimizeOptions& options) {
  require_model_path(output_path);
  Report report;
  if (const auto [result, writer] = make_result(model, options, report); result) {
    const Stage stage("saving", report, options.run);
    if (writer.write(*result, output_path, {.external_data = options.external_data}, report))
      note_outdated_session_file(output_path, report.notes);
  }
  return report;
}

Report optimize_to_bytes(const ModelSource& model, std::string& output, const OptimizeOptions& options) {
  Report report;
  if (const auto [result, writer] = make_result(model, options, report); result) {
    const Stage stage("saving", report, options.run);
    writer.encode(*result, output, report);
  }
  return report;
}

}  // namespace onnxvet
