#include <algorithm>

#include "commands/common/models.h"
#include "commands/common/problem.h"
#include "ir/ops/randomness.h"
#include "onnxvet/onnxvet.h"
#include "report/summary.h"
#include "support/error.h"
#include "target/registry.h"
#include "validate/coverage/twins.h"
#include "validate/noise/disturb.h"
#include "validate/prepare/inserter.h"
#include "validate/validator.h"

namespace onnxvet {
namespace {

// Outputs correspond by name, and those without a namesake in their order.
void align_outputs(const ir::Graph& first, ir::Graph& second, Report& report) {
  std::vector<ir::Value*> others = second.outputs();
  std::erase_if(others, [&](const ir::Value* other) {
    return std::ranges::count(first.outputs(), other->name, &ir::Value::name) > 0;
  });
  std::vector<ir::Value*> aligned;
  size_t taken = 0;
  for (const ir::Value* output : first.outputs()) {
    const auto namesake = std::ranges::find(second.outputs(), output->name, &ir::Value::name);
    if (namesake == second.outputs().end() && taken == others.size()) return;  // too few, which the comparison tells
    aligned.push_back(namesake != second.outputs().end() ? *namesake : others[taken++]);
  }
  if (taken > 0) report.notes.emplace_back("outputs that have different names were compared by position");
  if (taken > 0 && taken < others.size())
    aligned.insert(aligned.end(), others.begin() + static_cast<ptrdiff_t>(taken), others.end());
  if (aligned.size() < second.outputs().size())
    report.notes.emplace_back("the second model's further outputs were not compared");
  second.set_outputs(std::move(aligned));
}

// Casts at the second model's ports give it the first one's float types, as after --half-io, so that the values can be
// compared. Returns what differed, such as "'x' is float16 instead of float".
std::vector<std::string> align_float_types(const ir::Graph& first, ir::Graph& second) {
  std::vector<std::string> differences;
  const auto differs = [&](const ir::Value& wanted, const ir::Value& port) {
    if (!wanted.declared || !port.declared || wanted.declared->dtype == port.declared->dtype) return false;
    const auto holds_floats = [](const ir::Declaration& type) {
      return type.kind == ir::Kind::Tensor && ir::is_float(type.dtype);
    };
    if (!holds_floats(*wanted.declared) || !holds_floats(*port.declared)) return false;
    differences.push_back(text("'{}' is {} instead of {}", port.name, ir::name_of(port.declared->dtype),
                               ir::name_of(wanted.declared->dtype)));
    return true;
  };
  for (const ir::Value* wanted : first.required_inputs()) {
    ir::Value& input = **std::ranges::find(second.inputs(), wanted->name, &ir::Value::name);
    if (!differs(*wanted, input)) continue;
    validate::interpose(input, [&](validate::Inserter& in) { return in.cast(&input, input.declared->dtype); });
    input.declared->dtype = wanted->declared->dtype;
  }
  for (size_t i = 0; i < std::min(first.outputs().size(), second.outputs().size()); ++i) {
    const ir::Value& wanted = *first.outputs()[i];
    ir::Value* output = second.outputs()[i];
    if (!differs(wanted, *output)) continue;
    ir::Value* converted = validate::Inserter(second).cast(output, wanted.declared->dtype);
    converted->declared = output->declared;
    converted->declared->dtype = wanted.declared->dtype;
    second.set_output(i, converted);
  }
  return differences;
}

// Neither model can stand in for the other, whatever the values are.
void fail_for_types(const std::vector<std::string>& differences, Report& report) {
  if (differences.empty()) return;
  const std::string which =
      differences.front() + (differences.size() > 1 ? text(", and {} more differ so", differences.size() - 1) : "");
  Verdict& verdict = report.verdict;
  report.findings.push_back({.id = "types-differ",
                             .cause = "In the second model, " + which,
                             .fix = "If that is meant, as after --half-io, convert the inputs and outputs for it."});
  if (verdict.status == Verdict::Status::Failed) return;
  verdict.reason = verdict.status == Verdict::Status::Verified
                       ? "the values agree once they are converted, but " + which
                       : text("{}; also, {}", which, verdict.reason);
  verdict.status = Verdict::Status::Failed;
}

// All random nodes get the same numbers, so two of them cannot be told from one.
void doubt_random_numbers(const ir::Model& first, const ir::Model& second, Verdict& verdict) {
  const auto count_draws = [](const ir::Model& model) {
    return std::ranges::count_if(validate::all_nodes(model), [](const ir::Node* node) {
      return ir::is_random(*node) && node->output() && node->output()->is_used();
    });
  };
  if (verdict.status != Verdict::Status::Verified || count_draws(first) == count_draws(second)) return;
  verdict.status = Verdict::Status::NotChecked;
  verdict.reason = text(
      "the outputs agree with one table for all random numbers, but the first model draws them in {} "
      "nodes and the second in {}",
      count_draws(first), count_draws(second));
}

Finding finding_of(const validate::Mismatch& mismatch) {
  Finding finding{.id = mismatch.failure ? "second-fails" : "values-differ", .cause = mismatch.reason};
  if (mismatch.failure) {
    finding.node = mismatch.failure->node;
    finding.op = mismatch.failure->op;
    finding.fault = validate::fault_of(*mismatch.failure);
  } else if (const auto& at = mismatch.divergence) {
    finding.node = at->node;
    finding.op = at->op;
    finding.shapes = at->shapes;
    finding.cause = text("the first value that differs is '{}': {}", at->value, at->how);
  }
  return finding;
}

// A model that selects, as a detector does, may drop all that a differing node gave, and keep it on other inputs.
void doubt_what_was_dropped(const ir::Model& second, const validate::Validator& validator, const RunOptions& options,
                            Verdict& verdict) {
  constexpr size_t kCasesLookedInto = 3;  // the first may select nothing
  const ir::Model& first = validator.original();
  if (verdict.status != Verdict::Status::Verified || !validate::can_jump(first)) return;
  const validate::Executor& executor = validator.executors().all.front();
  // Only nodes that keep their type are judged, so a coarser type elsewhere is no excuse.
  const double tolerance = validate::tolerances_for(first, first, options, executor.on_gpu()).relative;
  std::optional<validate::Divergence> at;
  try {
    const std::vector<validate::TestCase>& cases = validator.baseline().cases;
    for (size_t i = 0; i < std::min(cases.size(), kCasesLookedInto) && !at; ++i) {
      at = validate::locate_difference({executor, first}, {executor, second}, cases[i].feeds, tolerance,
                                       validate::Steps::SingleNodes, validate::Pairing::AlsoByPlace);
    }
  } catch (const runtime::BackendError& error) {
    verdict.not_covered.push_back({"", "the values that a selection drops: " + validate::describe(error.failure)});
  }
  if (!at) return;
  verdict.status = Verdict::Status::NotChecked;
  verdict.reason = text(
      "the outputs agree, but {} '{}' gives other values, which no output showed; give inputs on which "
      "it matters with --test-data",
      at->op, at->node);
}

// Equal outputs say nothing of a part that never ran. That matters if the two models differ there.
void doubt_what_was_not_reached(const ir::Model& first, const ir::Model& second, const validate::Baseline& baseline,
                                Verdict& verdict) {
  for (const Gap& gap : baseline.unreached_in_other.gaps) {
    if (std::ranges::count(verdict.not_covered, gap.what, &Gap::what) == 0)
      verdict.not_covered.push_back({gap.node, "in the second model, " + gap.what});
  }
  const ir::Node* in_first = validate::find_unreached_difference(first, baseline.unreached, second);
  const ir::Node* node =
      in_first ? in_first : validate::find_unreached_difference(second, baseline.unreached_in_other, first);
  if (!node) return;
  verdict.status = Verdict::Status::NotChecked;
  verdict.reason = text(
      "the outputs agree, but the models differ where no input reached, at {} '{}' of the {}; give inputs that get "
      "there with --test-data",
      node->op, node->label(), in_first ? "first" : "second");
}

}  // namespace

Report compare(const ModelSource& first, const ModelSource& second, const RunOptions& options) {
  const ir::Model expected = commands::load(first);
  ir::Model actual = commands::load(second);
  Report report{.command = "compare",
                .before = report::summarize(expected, first.path),
                .after = report::summarize(actual, second.path)};
  commands::require_same_inputs(expected, actual);
  align_outputs(*expected.graph, *actual.graph, report);
  const std::vector<std::string> other_types = align_float_types(*expected.graph, *actual.graph);

  if (options.progress) options.progress("running both models");
  const validate::Validator validator(expected, options, target::portable_spec(), &actual);
  const validate::Validation validation = validator.validate(actual);
  for (const validate::Mismatch& mismatch : validation.mismatches) report.findings.push_back(finding_of(mismatch));
  for (const validate::Symptom& symptom : validator.baseline().symptoms) {
    commands::Problem problem = commands::problem_seen(symptom, nullptr);
    problem.severity = Finding::Severity::Note;  // a fault of the first model is no difference between the two
    report.findings.push_back(commands::to_findings({problem}).front());
  }
  validator.add_notes(report.notes);
  report.verdict = validation.verdict;
  if (report.verdict.status == Verdict::Status::Verified)
    doubt_what_was_not_reached(expected, actual, validator.baseline(), report.verdict);
  doubt_what_was_dropped(actual, validator, options, report.verdict);
  doubt_random_numbers(expected, actual, report.verdict);
  fail_for_types(other_types, report);
  report.requirement_met = validate::meets_requirement(report.verdict, options);
  return report;
}

}  // namespace onnxvet
