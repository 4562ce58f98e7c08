#include "commands/common/hazards.h"

#include "support/text.h"

namespace onnxvet::commands {
namespace {

using Severity = Finding::Severity;

std::string cause_of(const target::Hazard& hazard) {
  const target::Constraint& row = *hazard.constraint;
  const std::string words = hazard.condition.words();
  const bool fails = row.effect == target::Constraint::Effect::Fails;
  const std::string outcome = fails ? text("fails with \"{}\"", split(row.symptom, '|').front()) : "gives wrong values";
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

bool is_shape_arithmetic(const ir::Node& node) { return node.output() && node.output()->facts.elements; }

std::string fix_for_missing_kernel(const ir::Model& model, const ir::Node& node, const target::Spec& target) {
  return target.way_to_a_kernel(model, node).value_or("Write it with other operators or attributes.");
}

Problem note_on_missing_kernel(const ir::Model& model, const ir::Node& node, const target::Support& support,
                               const target::Spec& target) {
  const bool on_cpu = support.kind == target::Support::Kind::OnCpu;
  return {.kind = on_cpu ? Problem::Kind::RunsOnCpu : Problem::Kind::Expanded,
          .severity = Severity::Note,
          .place = place_of(node),
          .cause = on_cpu ? text("The {} provider leaves it to the CPU: {}.", target.provider, support.reason)
                          : text("The runtime expands it into the nodes that define it: {}.", support.reason),
          .fix = fix_for_missing_kernel(model, node, target),
          .evidence = target.placement_evidence};
}

Problems find_nodes_without_kernel(const ir::Model& model, const target::Spec& target) {
  using Kind = target::Support::Kind;
  Problems notes;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    if (is_shape_arithmetic(node)) return;
    const target::Support support = target.support(model, node);
    if (support.kind == Kind::OnCpu || support.kind == Kind::Expanded)
      notes.push_back(note_on_missing_kernel(model, node, support, target));
  });
  return notes;
}

Problems find_older_release_hazards(const ir::Model& model, const target::Spec& usual, const target::Spec& older) {
  Problems notes;
  for (Problem& problem : find_hazards(model, older)) {
    const target::Versions releases = problem.hazard->constraint->ort;
    const bool by_data = problem.hazard->condition.truth() == target::Condition::Truth::IfNothingFound;
    if (!by_data || releases.contains(usual.stack.ort)) continue;
    problem.minor = true;
    problem.cause = text("Only on ONNX Runtime {}: {}", to_string(releases), problem.cause);
    notes.push_back(std::move(problem));
  }
  return notes;
}

}  // namespace onnxvet::commands
