#include "commands/check/predict.h"

#include <algorithm>
#include <map>
#include <set>

#include "commands/common/findings.h"
#include "ir/check/checker.h"
#include "ir/copy.h"
#include "ir/edit/edit.h"
#include "ir/infer/requirements.h"
#include "passes/engine/driver.h"

namespace onnxvet::commands {
namespace {

using Severity = Finding::Severity;

std::vector<Finding> specification_findings(const ir::Model& model) {
  std::vector<Finding> findings;
  for (ir::Flaw& flaw : ir::check_against_specification(model)) {
    findings.push_back({.id = kInvalidModel,
                        .node = std::move(flaw.node),
                        .op = std::move(flaw.op),
                        .cause = "ONNX's checker refuses it: " + flaw.message,
                        .fix = "Export the model again, or correct the tool that last edited it."});
  }
  return findings;
}

Finding finding_for(const ir::Contradiction& contradiction) {
  Finding finding = finding_at(*contradiction.node, kShapeContradiction, contradiction.cause);
  finding.fix = "Feed a size that the model was built for, or export it again.";
  if (contradiction.node->graph().parent()) {
    finding.severity = Severity::Note;
    finding.cause += " (It fails only if this subgraph is entered.)";
  }
  return finding;
}

std::vector<Finding> shape_findings(const ir::Model& model, const CheckOptions& options) {
  ir::Inference inference(model);
  inference.infer_model();
  std::vector<Finding> findings = hazard_findings(model, options.target, options.deployment);
  // A constraint says more than a contradiction at the same node.
  std::set<std::string> explained;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::Error) explained.insert(finding.node);
  }
  for (const ir::Contradiction& contradiction : inference.contradictions()) {
    Finding finding = finding_for(contradiction);
    if (explained.insert(finding.node).second) findings.push_back(std::move(finding));
  }
  return findings;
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
std::vector<Finding> fixed_axis_findings(const ir::Model& model) {
  const ir::SizeRequirements sizes = ir::find_size_requirements(model);
  std::vector<Finding> findings;
  for (const ir::InputAxis& axis : sizes.axes) {
    const std::optional<int64_t> size = axis.size.number();
    const ir::Node* node = size ? node_that_ties(axis, sizes, model) : nullptr;
    if (!node) continue;
    Finding finding = finding_at(*node, kFixedDynamicAxis,
                                 text("Axis {} of '{}' is declared dynamic, but this node fails unless it is {}.",
                                      axis.axis, axis.input, *size));
    finding.fix = "Declare the axis as fixed, or export again with an example whose size on that axis is over 1.";
    if (axis.axis != 0 || *size != 1) finding.severity = Severity::Note;
    findings.push_back(std::move(finding));
  }
  return findings;
}

std::string describe(const Shapes& shapes) {
  std::vector<std::string> parts;
  for (const auto& [name, sizes] : shapes) parts.push_back((name.empty() ? "" : name + ":") + list_text(sizes));
  return join(parts, " ");
}

// An Error at a test shape takes the place of the Note that foretold it.
void add_errors_at(const Shapes& shapes, const ir::Model& model, const CheckOptions& options,
                   std::vector<Finding>& findings) {
  ir::Model sized = ir::copy_model(model);
  ir::fix_input_shapes(sized, shapes);
  std::map<std::pair<std::string, std::string>, size_t> known;
  for (size_t i = 0; i < findings.size(); ++i) known.emplace(std::pair(findings[i].id, findings[i].node), i);
  for (Finding& found : shape_findings(sized, options)) {
    if (found.severity != Severity::Error) continue;
    found.cause = text("At the test shape {}: {}", describe(shapes), found.cause);
    const auto earlier = known.find({found.id, found.node});
    if (earlier == known.end()) {
      findings.push_back(std::move(found));
    } else if (findings[earlier->second].severity == Severity::Note) {
      findings[earlier->second] = std::move(found);
    }
  }
}

}  // namespace

ir::Model inlined_copy(const ir::Model& model) {
  ir::Model copy = ir::copy_model(model);
  ir::settle_old_initializers(copy);
  if (copy.functions.empty()) return copy;
  passes::run_rules(copy, passes::select_rules(passes::builtin_rules(), {.only = {kInlineRules}}, {}), {});
  return copy;
}

std::vector<Finding> predict_findings(const ir::Model& model, const CheckOptions& options) {
  std::vector<Finding> findings = specification_findings(model);
  const ir::Model flat = inlined_copy(model);
  append(findings, shape_findings(flat, options));
  append(findings, older_release_findings(flat, options.target, options.deployment));
  append(findings, placement_findings(flat, options.target, options.deployment));
  append(findings, fixed_axis_findings(flat));
  for (const Shapes& shapes : options.run.test_shapes) add_errors_at(shapes, flat, options, findings);
  put_errors_first(findings);
  return findings;
}

}  // namespace onnxvet::commands
