#include "commands/check/predict.h"

#include <algorithm>
#include <map>
#include <set>

#include "commands/check/large_tensors.h"
#include "commands/check/size_ranges.h"
#include "commands/common/hazards.h"
#include "commands/common/loading.h"
#include "ir/check/checker.h"
#include "ir/copy.h"
#include "ir/edit/edit.h"
#include "ir/infer/requirements.h"
#include "passes/engine/driver.h"
#include "target/registry.h"
#include "validate/inputs/users_shapes.h"

namespace onnxvet::commands {
namespace {

using Severity = Finding::Severity;

Problems specification_problems(const ir::Model& model) {
  Problems problems;
  for (const ir::Flaw& flaw : ir::check_against_specification(model)) {
    problems.push_back({.kind = Problem::Kind::InvalidModel,
                        .place = {flaw.node, flaw.node, flaw.op},
                        .cause = "ONNX's checker refuses it: " + flaw.message,
                        .fix = "Export the model again, or correct the tool that last edited it."});
  }
  return problems;
}

Problem problem_for(const ir::Contradiction& contradiction) {
  Problem problem{.kind = Problem::Kind::ShapeContradiction,
                  .place = place_of(*contradiction.node),
                  .cause = contradiction.cause,
                  .fix = "Feed a size that the model was built for, or export it again."};
  if (contradiction.node->graph().parent()) problem.excuse_as_note("It fails only if this subgraph is entered.");
  return problem;
}

Problems shape_problems(const ir::Model& model, const target::Spec& target, ir::AxisRanges ranges = {}) {
  ir::Inference inference(model, {.axis_ranges = std::move(ranges)});
  inference.infer_model();
  Problems problems = find_hazards(model, target);
  // A constraint says more than a contradiction at the same node.
  std::set<std::string> explained;
  for (const Problem& problem : problems) {
    if (problem.is_error()) explained.insert(problem.place.path);
  }
  for (const ir::Contradiction& contradiction : inference.contradictions()) {
    Problem problem = problem_for(contradiction);
    if (explained.insert(problem.place.path).second) problems.push_back(std::move(problem));
  }
  return problems;
}

// Within the ranges that the user gave. A note is minor if it needs an unlikely size of another axis.
Problems shape_problems_in_use(const ir::Model& model, const target::Spec& target, const RunOptions& options) {
  std::set<std::pair<std::string, std::string>> likely;
  for (const Problem& problem : shape_problems(model, target, likely_ranges(*model.graph, options)))
    likely.insert(problem.key());
  Problems problems = shape_problems(model, target, given_ranges(*model.graph, options));
  for (Problem& problem : problems) problem.minor = !likely.contains(problem.key());
  return problems;
}

bool mentions(const ir::Dim& dim, const ir::Dim& symbol) {
  return std::ranges::any_of(ir::symbols_of(dim), [&](const ir::Symbol* one) { return one == ir::as_symbol(symbol); });
}

// The first node that demands something of the axis.
const ir::Node* node_that_ties(const ir::InputAxis& axis, const ir::SizeRequirements& sizes, const ir::Model& model) {
  const auto demand = std::ranges::find_if(sizes.requirements, [&](const ir::Requirement& requirement) {
    return requirement.relation == ir::Requirement::Relation::Equal &&
           (mentions(requirement.left, axis.symbol) || mentions(requirement.right, axis.symbol));
  });
  if (demand == sizes.requirements.end()) return nullptr;
  for (const ir::Node& node : *model.graph) {
    if (node.label() == demand->node) return &node;
  }
  return nullptr;
}

// A batch that is stuck at 1 is an exporter's fault. Other axes are often declared dynamic for no reason.
Problems fixed_axis_problems(const ir::Model& model) {
  const ir::SizeRequirements sizes = ir::find_size_requirements(model);
  Problems problems;
  for (const ir::InputAxis& axis : sizes.axes) {
    const std::optional<int64_t> size = axis.size.number();
    const ir::Node* node = size ? node_that_ties(axis, sizes, model) : nullptr;
    if (!node) continue;
    problems.push_back(
        {.kind = Problem::Kind::FixedDynamicAxis,
         .severity = axis.axis == 0 && *size == 1 ? Severity::Error : Severity::Note,
         .place = place_of(*node),
         .cause = text("Axis {} of '{}' is declared dynamic, but this node fails unless it is {}.", axis.axis,
                       axis.input, *size),
         .fix = "Declare the axis as fixed, or export again with an example whose size on that axis is over 1."});
  }
  return problems;
}

std::string describe(const Shapes& shapes) {
  std::vector<std::string> parts;
  for (const auto& [name, sizes] : shapes) parts.push_back((name.empty() ? "" : name + ":") + list_text(sizes));
  return join(parts, " ");
}

// An Error at a test shape takes the place of the Note that foretold it.
void add_errors_at(const Shapes& shapes, const ir::Model& model, const target::Spec& target, Problems& problems) {
  ir::Model sized = ir::copy_model(model);
  ir::fix_input_shapes(sized, shapes);
  std::map<std::pair<std::string, std::string>, size_t> known;
  for (size_t i = 0; i < problems.size(); ++i) known.emplace(problems[i].key(), i);
  for (Problem& found : shape_problems(sized, target)) {
    if (!found.is_error()) continue;
    found.cause = text("At the test shape {}: {}", describe(shapes), found.cause);
    const auto earlier = known.find(found.key());
    if (earlier == known.end()) {
      problems.push_back(std::move(found));
    } else if (!problems[earlier->second].is_error()) {
      problems[earlier->second] = std::move(found);
    }
  }
}

}  // namespace

ir::Model inlined_copy(const ir::Model& model) {
  ir::Model copy = ir::copy_model(model);
  ir::settle_old_initializers(copy);
  if (copy.functions.empty()) return copy;
  passes::run_rules(
      copy, passes::select_rules(passes::builtin_rules(), {.only = {kInlineRules}}, target::portable_spec()), {});
  return copy;
}

Problems predict_problems(const ir::Model& model, const CheckOptions& options) {
  const target::Spec target = target::spec_for(options.target, options.deployment);
  Problems problems = specification_problems(model);
  const ir::Model flat = inlined_copy(model);
  append(problems, shape_problems_in_use(flat, target, options.run));
  append(problems, find_load_errors(flat, target));
  if (target.on_gpu) append(problems, find_large_tensor(flat));
  append(problems, fixed_axis_problems(flat));
  for (const Shapes& shapes : validate::users_shapes(*flat.graph, options.run))
    add_errors_at(shapes, flat, target, problems);
  put_errors_first(problems);
  return problems;
}

Problems predict_for_older_releases(const ir::Model& model, const CheckOptions& options) {
  const ir::Model flat = inlined_copy(model);
  ir::Inference(flat, {.axis_ranges = given_ranges(*flat.graph, options.run)}).infer_model();
  return find_older_release_hazards(flat, target::spec_for(options.target, options.deployment),
                                    target::spec_for(options.target, {.ort_version = "1.7"}));
}

}  // namespace onnxvet::commands
