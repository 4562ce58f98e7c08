#include "api/diagnose.h"

#include <algorithm>
#include <map>
#include <set>

#include "api/findings.h"
#include "ir/check/checker.h"
#include "ir/copy.h"
#include "ir/edit/edit.h"
#include "ir/infer/inference.h"
#include "passes/engine/driver.h"

namespace onnxvet {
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

// Each call gets a body of its own, and so facts of its own.
ir::Model inlined_copy(const ir::Model& model) {
  ir::Model copy = ir::copy_model(model);
  ir::settle_old_initializers(copy);
  if (copy.functions.empty()) return copy;
  passes::run_rules(copy, passes::select_rules(passes::builtin_rules(), {.only = {kInlineRules}}, {}), {});
  return copy;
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

std::vector<Finding> static_findings(const ir::Model& model, const CheckOptions& options) {
  std::vector<Finding> findings = specification_findings(model);
  const ir::Model flat = inlined_copy(model);
  append(findings, shape_findings(flat, options));
  append(findings, older_release_findings(flat, options.target, options.deployment));
  append(findings, placement_findings(flat, options.target, options.deployment));
  for (const Shapes& shapes : options.run.test_shapes) add_errors_at(shapes, flat, options, findings);
  put_errors_first(findings);
  return findings;
}

}  // namespace onnxvet
