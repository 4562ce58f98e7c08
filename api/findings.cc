#include "api/findings.h"

#include <algorithm>
#include <map>

#include "support/text.h"
#include "validate/target/constraint.h"
#include "validate/target/placement.h"

namespace onnxvet {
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

// Notes that differ only in their node become one, so that a model's 53 BatchNormalizations take one entry.
class Notes {
 public:
  template <class MakeNote>
  void add(std::string key, const MakeNote& make_note) {
    const auto [place, is_new] = places_.try_emplace(std::move(key), notes_.size());
    if (is_new) notes_.emplace_back(make_note(), 0);
    notes_[place->second].second += is_new ? 0 : 1;
  }

  void append_to(std::vector<Finding>& findings) {
    for (auto& [note, others] : notes_) {
      note.severity = Finding::Severity::Note;
      if (others > 0) note.cause += text(" So do {} more {}.", others, others == 1 ? "node" : "nodes");
      findings.push_back(std::move(note));
    }
  }

 private:
  std::map<std::string, size_t> places_;
  std::vector<std::pair<Finding, size_t>> notes_;
};

std::string cause_of(const validate::Hazard& hazard) {
  const validate::Constraint& row = *hazard.constraint;
  const std::string& words = hazard.condition.words();
  const bool fails = row.effect == validate::Constraint::Effect::Fails;
  const std::string outcome = fails ? text("fails with \"{}\"", row.symptom) : "gives wrong values";
  if (!hazard.condition.always()) return text("{}. It {} when {}.", row.cause, outcome, words);
  return text("{}{}{}. It {}.", row.cause, words.empty() ? "" : ": ", words, outcome);
}

Finding finding_for(const ir::Node& node, const validate::Hazard& hazard, const validate::Stack& stack) {
  Finding finding = finding_at(node, std::string(hazard.constraint->id), cause_of(hazard));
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
          .cause = std::move(cause)};
}

std::vector<Finding> hazard_findings(const ir::Model& model, Target target, const Deployment& deployment) {
  const validate::ConstraintTable table(validate::stack_for(target, deployment));
  std::vector<Finding> findings;
  Notes notes;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    for (const validate::Hazard& hazard : table.hazards(model, node)) {
      const auto describe = [&] { return finding_for(node, hazard, table.stack()); };
      if (hazard.condition.always()) {
        findings.push_back(describe());
      } else {
        notes.add(std::string(hazard.constraint->id), describe);
      }
    }
  });
  notes.append_to(findings);
  return findings;
}

std::vector<Finding> placement_findings(const ir::Model& model, Target target, const Deployment& deployment) {
  const validate::Stack stack = validate::stack_for(target, deployment);
  if (stack.provider != validate::Provider::Cuda) return {};
  Notes notes;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    if (is_shape_arithmetic(node)) return;
    const std::optional<std::string> reason = validate::why_on_cpu({node, stack, model.opset(), node.output()});
    if (!reason) return;
    notes.add(node.op + *reason, [&] {
      Finding note = finding_at(node, "runs-on-cpu", text("The CUDA provider leaves it to the CPU: {}.", *reason));
      note.fix = "None is needed, but its inputs and outputs are copied to and from the GPU.";
      note.evidence = text("the kernels that ONNX Runtime {} registers", to_string(validate::kMeasuredOrt));
      return note;
    });
  });
  std::vector<Finding> findings;
  notes.append_to(findings);
  return findings;
}

bool has_error(const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [](const Finding& found) { return found.severity == Finding::Severity::Error; });
}

}  // namespace onnxvet
