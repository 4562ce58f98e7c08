#include "commands/common/findings.h"

#include <algorithm>

#include "report/sketch.h"
#include "support/text.h"
#include "target/constraint.h"
#include "target/site_placement.h"

namespace onnxvet::commands {
namespace {

// "loop/body/gather"
std::string path_of(const ir::Node& node) {
  std::string path = node.label();
  for (const ir::Node* inner = &node; const ir::Node* holder = inner->graph().parent(); inner = holder) {
    for (const ir::Subgraph& subgraph : holder->subgraphs()) {
      if (subgraph.graph.get() == &inner->graph()) path = text("{}/{}/{}", holder->label(), subgraph.attribute, path);
    }
  }
  return path;
}

std::string types_of(std::span<ir::Value* const> values) {
  std::vector<std::string> types;
  for (const ir::Value* value : values) types.push_back(value ? to_string(value->facts) : "\"\"");
  return join(types, ", ");
}

std::string cause_of(const target::Hazard& hazard) {
  const target::Constraint& row = *hazard.constraint;
  const std::string& words = hazard.condition.words();
  const bool fails = row.effect == target::Constraint::Effect::Fails;
  const std::string outcome = fails ? text("fails with \"{}\"", row.symptom) : "gives wrong values";
  if (!hazard.condition.always()) return text("{}. It {} when {}.", row.cause, outcome, words);
  return text("{}{}{}. It {}.", row.cause, words.empty() ? "" : ": ", words, outcome);
}

Finding finding_for(const ir::Node& node, const target::Hazard& hazard, const target::Stack& stack) {
  Finding finding = finding_at(node, std::string(hazard.constraint->id), cause_of(hazard));
  if (!hazard.condition.always()) finding.severity = Finding::Severity::Note;
  finding.fix = hazard.constraint->fix;
  finding.evidence = evidence_for(*hazard.constraint, stack);
  return finding;
}

// The provider keeps arithmetic on shapes on the host on purpose.
bool is_shape_arithmetic(const ir::Node& node) { return node.output() && node.output()->facts.elements; }

}  // namespace

Finding finding_at(const ir::Node& node, std::string id, std::string cause) {
  return {.id = std::move(id),
          .node = path_of(node),
          .op = node.op,
          .shapes = text("{} -> {}", types_of(node.inputs()), types_of(node.outputs())),
          .cause = std::move(cause),
          .sketch = report::sketch_of(node)};
}

std::vector<Finding> hazard_findings(const ir::Model& model, Target target, const Deployment& deployment) {
  const target::ConstraintTable table(target::stack_for(target, deployment));
  std::vector<Finding> findings;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    for (const target::Hazard& hazard : table.hazards(model, node)) {
      findings.push_back(finding_for(node, hazard, table.stack()));
    }
  });
  put_errors_first(findings);
  return findings;
}

std::vector<Finding> older_release_findings(const ir::Model& model, Target target, const Deployment& deployment) {
  if (!deployment.ort_version.empty()) return {};
  const target::ConstraintTable table(target::stack_for(target, {.ort_version = "1.7"}));
  std::vector<Finding> notes;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    for (const target::Hazard& hazard : table.hazards(model, node)) {
      const target::Versions releases = hazard.constraint->ort;
      const bool by_data = hazard.condition.truth() == target::Condition::Truth::IfNothingFound;
      if (!by_data || releases.contains(target::kMeasuredOrt)) continue;
      notes.push_back(finding_for(node, hazard, table.stack()));
      notes.back().cause = text("Only on ONNX Runtime {}: {}", to_string(releases), notes.back().cause);
    }
  });
  return notes;
}

std::vector<Finding> placement_findings(const ir::Model& model, Target target, const Deployment& deployment) {
  const target::Stack stack = target::stack_for(target, deployment);
  if (stack.provider != target::Provider::Cuda) return {};
  std::vector<Finding> notes;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    if (is_shape_arithmetic(node)) return;
    const std::optional<std::string> reason = target::why_on_cpu({node, stack, model.opset(), node.output()});
    if (!reason) return;
    Finding note = finding_at(node, "runs-on-cpu", text("The CUDA provider leaves it to the CPU: {}.", *reason));
    note.severity = Finding::Severity::Note;
    note.fix = "None is needed, but its inputs and outputs are copied from and to the GPU.";
    note.evidence = text("the kernels that ONNX Runtime {} registers", to_string(target::kMeasuredOrt));
    notes.push_back(std::move(note));
  });
  return notes;
}

bool has_error(const std::vector<Finding>& findings) { return std::ranges::any_of(findings, is_error); }

void append(std::vector<Finding>& findings, std::vector<Finding> more) {
  findings.insert(findings.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

void put_errors_first(std::vector<Finding>& findings) { std::ranges::stable_partition(findings, is_error); }

}  // namespace onnxvet::commands
