#include "commands/common/hazards.h"

#include "support/text.h"

namespace onnxvet::commands {
namespace {

using Severity = Finding::Severity;

std::string cause_of(const target::Hazard& hazard) {
  const target::Constraint& row = *hazard.constraint;
  const std::string words = hazard.condition.words();
  const bool fails = row.effect == target::Constraint::Effect::Fails;
  const std::string outcome = fails ? text("fails with \"{}\"", row.symptom) : "gives wrong values";
  if (!hazard.condition.always()) return text("{}. It {} when {}.", row.cause, outcome, words);
  return text("{}{}{}. It {}.", row.cause, words.empty() ? "" : ": ", words, outcome);
}

Problem problem_for(const ir::Node& node, const target::Hazard& hazard, const target::Spec& target) {
  return {.kind = Problem::Kind::Hazard,
          .severity = hazard.condition.always() ? Severity::Error : Severity::Note,
          .place = place_of(node),
          .cause = cause_of(hazard),
          .fix = std::string(hazard.constraint->fix),
          .evidence = hazard.set->evidence_for(*hazard.constraint, target.stack),
          .hazard = hazard};
}

// The provider keeps arithmetic on shapes on the host on purpose.
bool is_shape_arithmetic(const ir::Node& node) { return node.output() && node.output()->facts.elements; }

}  // namespace

Problems find_hazards(const ir::Model& model, const target::Spec& target) {
  Problems problems;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    for (const target::Hazard& hazard : target.hazards(model, node))
      problems.push_back(problem_for(node, hazard, target));
  });
  put_errors_first(problems);
  return problems;
}

Problems find_nodes_on_cpu(const ir::Model& model, const target::Spec& target) {
  Problems notes;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    const std::optional<std::string> reason = is_shape_arithmetic(node) ? std::nullopt : target.why_on_cpu(model, node);
    if (!reason) return;
    notes.push_back({.kind = Problem::Kind::RunsOnCpu,
                     .severity = Severity::Note,
                     .place = place_of(node),
                     .cause = text("The {} provider leaves it to the CPU: {}.", target.provider, *reason),
                     .fix = "None is needed, but its inputs and outputs are copied from and to the GPU.",
                     .evidence = target.placement_evidence});
  });
  return notes;
}

Problems find_older_release_hazards(const ir::Model& model, const target::Spec& usual, const target::Spec& older) {
  Problems notes;
  for (Problem& problem : find_hazards(model, older)) {
    const target::Versions releases = problem.hazard->constraint->ort;
    const bool by_data = problem.hazard->condition.truth() == target::Condition::Truth::IfNothingFound;
    if (!by_data || releases.contains(usual.stack.ort)) continue;
    problem.cause = text("Only on ONNX Runtime {}: {}", to_string(releases), problem.cause);
    notes.push_back(std::move(problem));
  }
  return notes;
}

}  // namespace onnxvet::commands
