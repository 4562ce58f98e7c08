#include <algorithm>
#include <set>

#include "api/diagnose.h"
#include "api/findings.h"
#include "api/optimizer.h"
#include "api/summary.h"
#include "api/target_gate.h"
#include "ir/infer/inference.h"
#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "passes/engine/driver.h"
#include "support/file.h"
#include "validate/examine.h"
#include "validate/reduce/symptom.h"
#include "validate/target/constraint.h"

namespace onnxvet {
namespace {

using Status = Verdict::Status;

constexpr std::string_view kCpuFailure = "cpu-failure";

struct Diagnosis {
  std::vector<Finding> findings;
  Verdict verdict;  // of the run alone
  bool requirement_met = true;
  bool runs = false;  // on the reference, with some input
};

// A backend knows a node by its own name, and may put that of a function in front.
bool is_same_node(const Finding& predicted, const Finding& seen) {
  if (seen.node.empty() || predicted.node.empty()) return true;  // a crash or a refusal at load names none
  const std::string leaf = predicted.node.substr(predicted.node.rfind('/') + 1);
  return predicted.node.ends_with(seen.node) || (predicted.op == seen.op && seen.node.find(leaf) != std::string::npos);
}

// What a run shows is evidence for the Error that foretold it, or else a finding of its own.
void merge(Finding seen, std::vector<Finding>& findings) {
  const auto predicted = std::ranges::find_if(findings, [&](const Finding& earlier) {
    const bool is_from_run = earlier.id.starts_with("gpu-") || earlier.id == kCpuFailure;
    return is_error(earlier) && !is_from_run && is_same_node(earlier, seen);
  });
  if (predicted == findings.end()) return findings.push_back(std::move(seen));
  if (!predicted->fault) predicted->fault = seen.fault;
  const char* device = seen.id.starts_with("gpu-") ? "GPU" : "CPU";
  predicted->evidence +=
      text("{}reproduced on this {}: {}", predicted->evidence.empty() ? "" : "; ", device, seen.cause);
}

// Whether the node takes indices, sizes or scales straight from the caller.
bool reads_parameters_from_input(const ir::Model& model, const std::string& label) {
  for (const ir::Value* input : model.graph->required_inputs()) {
    const bool is_integer = input->declared && ir::is_integer(input->declared->dtype);
    for (const auto& [reader, index] : input->uses()) {
      if (index > 0 && reader->label() == label && (is_integer || reader->is("Resize"))) return true;
    }
  }
  return false;
}

// Why it says nothing against the model that the reference ran none of the inputs.
std::optional<std::string> excuse_for(const validate::Examination& examination, const ir::Model& model, Target target) {
  if (!examination.cases.empty() || examination.refused.empty()) return std::nullopt;
  const auto& [inputs, failure] = examination.refused.front();
  if (failure.kind == runtime::Failure::Kind::Crashed && target != Target::OrtCpu) {
    return "the CPU provider crashed, which says nothing of the CUDA provider";
  }
  if (!inputs.from_user && reads_parameters_from_input(model, failure.node)) {
    return "the generated values may be at fault; give real inputs with --test-data";
  }
  return std::nullopt;
}

void make_notes_of(std::string_view id, const std::string& why, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (finding.id != id) continue;
    finding.severity = Finding::Severity::Note;
    finding.cause += text(" ({})", why);
  }
}

// A backend tells neither a node's path nor its shapes, nor what to do.
void complete(Finding& seen, const ir::Model& inferred, bool runs_at_other_sizes) {
  if (const ir::Node* node = validate::find_suspect(inferred, seen)) {
    Finding placed = finding_at(*node, seen.id, seen.cause);
    if (seen.shapes.empty()) seen.shapes = std::move(placed.shapes);
    if (seen.sketch.empty()) seen.sketch = std::move(placed.sketch);
    seen.node = std::move(placed.node);
  }
  if (!seen.fix.empty()) return;
  seen.fix = seen.id == kCpuFailure && runs_at_other_sizes
                 ? "The model runs with other inputs. If it is meant to take these, the exporter has probably fixed a "
                   "size that is declared dynamic: export it again, with an example whose dynamic axes are all over 1."
                 : "`onnxvet reduce` cuts the model to the nodes that show this, for a bug report.";
}

void complete_all(validate::Examination& examination, const ir::Model& model) {
  if (examination.findings.empty()) return;
  const ir::Model flat = inlined_copy(model);
  ir::Inference(flat).infer_model();
  for (Finding& seen : examination.findings) complete(seen, flat, !examination.cases.empty());
}

// The Note that foretold what a run on the GPU showed at some sizes.
Finding* note_for(const Finding& seen, std::vector<Finding>& findings) {
  const auto note = std::ranges::find_if(findings, [&](const Finding& earlier) {
    return !is_error(earlier) && earlier.node == seen.node && validate::is_constraint(earlier.id);
  });
  return seen.id.starts_with("gpu-") && note != findings.end() ? &*note : nullptr;
}

// Every dynamic axis but the first gets twice its size, which keeps it a multiple of the model's strides.
Shapes doubled(Shapes sizes, const ir::Model& model) {
  for (const ir::Value* input : model.graph->required_inputs()) {
    if (!input->declared || !input->declared->shape || !sizes.contains(input->name)) continue;
    ir::Ints& dims = sizes.at(input->name);
    for (size_t i = 1; i < std::min(dims.size(), input->declared->shape->size()); ++i) {
      if (!(*input->declared->shape)[i].is_fixed()) dims[i] *= 2;
    }
  }
  return sizes;
}

// A condition is an error only at sizes that the user gave. Where generated sizes met one, its Note gets the evidence,
// and the verdict comes from larger sizes.
void look_past_notes(validate::Examination& examination, const ir::Model& model, CheckOptions options,
                     std::vector<Finding>& findings) {
  const auto is_foretold = [&](const Finding& seen) { return note_for(seen, findings) != nullptr; };
  if (examination.findings.empty() || !std::ranges::all_of(examination.findings, is_foretold)) return;
  for (const validate::TestCase& tried : examination.cases) {
    if (tried.from_user) return;
    options.run.test_shapes.push_back(doubled(tried.sizes, model));
  }
  validate::Examination larger = validate::examine(model, options.run, options.target);
  if (!larger.findings.empty()) return;
  for (const Finding& seen : examination.findings) {
    note_for(seen, findings)->evidence += text("; reproduced on this GPU: {} ({})", seen.cause, seen.evidence);
  }
  examination = std::move(larger);
}

Diagnosis diagnose(const ir::Model& model, CheckOptions options) {
  std::vector<Finding> findings = static_findings(model, options);
  validate::Examination examination = validate::examine(model, options.run, options.target);
  if (!options.run.test_data.empty() || !options.run.test_inputs.empty()) {
    for (const validate::TestCase& given : examination.cases) options.run.test_shapes.push_back(given.sizes);
    findings = static_findings(model, options);
  }
  const bool runs = !examination.cases.empty();
  if (runs) make_notes_of(kInvalidModel, "ONNX Runtime runs it all the same", findings);
  complete_all(examination, model);
  look_past_notes(examination, model, options, findings);
  for (Finding& seen : examination.findings) merge(std::move(seen), findings);
  if (const std::optional<std::string> excuse = excuse_for(examination, model, options.target)) {
    make_notes_of(kCpuFailure, *excuse, findings);
    examination.verdict = {.status = Status::NotChecked, .reason = *excuse};
  }
  put_errors_first(findings);
  return {std::move(findings), std::move(examination.verdict), examination.requirement_met, runs};
}

size_t count_errors(const std::vector<Finding>& findings) { return std::ranges::count_if(findings, is_error); }

// Functions are inlined only if a hazard does not show without.
passes::Rules repair_rules(const ir::Model& model, const CheckOptions& options, const std::vector<Finding>& findings) {
  passes::Selection selection{.only = {"repair/*"}};
  if (!model.functions.empty()) {
    ir::Inference(model).infer_model();
    if (count_errors(hazard_findings(model, options.target, options.deployment)) < count_errors(findings)) {
      selection.only.emplace_back(kInlineRules);
    }
  }
  return passes::select_rules(passes::builtin_rules(), selection, dialect_of(options.target));
}

// Each Error of `before` is repaired unless `after` has it still; what only `after` has is added.
void settle_findings(std::vector<Finding>& before, std::vector<Finding> after) {
  std::set<std::pair<std::string, std::string>> known;
  std::set<std::pair<std::string, std::string>> remaining;
  for (const Finding& finding : after) {
    if (is_error(finding)) remaining.emplace(finding.id, finding.node);
  }
  for (Finding& finding : before) {
    if (!is_error(finding)) continue;
    known.emplace(finding.id, finding.node);
    finding.repaired = !remaining.contains({finding.id, finding.node});
  }
  for (Finding& finding : after) {
    if (is_error(finding) && !known.contains({finding.id, finding.node})) before.push_back(std::move(finding));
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
std::optional<ir::Model> repair(ir::Model model, const CheckOptions& options, bool original_runs, Report& report) {
  const OptimizeOptions settings{.target = options.target,
                                 .deployment = options.deployment,
                                 .fuse = Fuse::Always,
                                 .validate = original_runs,
                                 .sketches = options.sketches,
                                 .run = options.run};
  TargetGate gate(settings);
  for (const Finding& finding : report.findings) {
    if (is_error(finding)) gate.demand_repair(finding.node, finding.id);
  }
  const passes::Rules rules = repair_rules(model, options, report.findings);
  Report attempt;
  std::optional<ir::Model> result = api::optimize_model(std::move(model), rules, settings, attempt, &gate);
  report.rejections = std::move(attempt.rejections);
  if (!result) return give_up("the repair could not be verified: " + attempt.verdict.reason, report);
  if (!made_repair(attempt)) return give_up("no equal form that the target takes is known", report);

  Diagnosis after = diagnose(*result, options);
  if (!original_runs && after.verdict.status == Status::Failed) {
    return give_up("the repaired model does not run either: " + after.verdict.reason, report);
  }
  if (has_error(after.findings)) report.notes.emplace_back("no equal form is known for the errors that remain");
  settle_findings(report.findings, std::move(after.findings));
  report.rewrites = std::move(attempt.rewrites);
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

void write(const ir::Model& model, const std::string& path, Report& report) {
  report.after = api::summarize(model, path);
  report.after->bytes = ir::save_model(model, path);
}

// A run that went well here says nothing against an Error that is about another provider or release.
void fail_for_errors(Report& report) {
  const auto is_open = [](const Finding& finding) { return is_error(finding) && !finding.repaired; };
  const auto open = std::ranges::count_if(report.findings, is_open);
  if (open == 0) return;
  report.verdict.status = Status::Failed;
  report.verdict.reason = text("{} {} for the target {}", open, open == 1 ? "error" : "errors", report.target);
}

}  // namespace

Report check(const ModelSource& model, const CheckOptions& options) {
  const bool wants_repair = !options.repair_path.empty();
  if (wants_repair) require_writable(options.repair_path);
  ir::Model loaded = api::load(model);
  Diagnosis diagnosis = diagnose(loaded, options);
  Report report{.command = "check",
                .target = target_name(options.target),
                .before = api::summarize(loaded, model.path),
                .findings = std::move(diagnosis.findings),
                .verdict = std::move(diagnosis.verdict),
                .requirement_met = diagnosis.requirement_met};
  if (wants_repair && !has_error(report.findings)) {
    report.notes.emplace_back("there is nothing to repair, so the model was written as it is");
    write(loaded, options.repair_path, report);
  } else if (wants_repair) {
    const std::optional<ir::Model> repaired = repair(std::move(loaded), options, diagnosis.runs, report);
    if (repaired) write(*repaired, options.repair_path, report);
  }
  fail_for_errors(report);
  for (Finding& finding : report.findings) {
    if (!options.sketches) finding.sketch.clear();
  }
  return report;
}

}  // namespace onnxvet
