#pragma once

#include <string>
#include <vector>

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

// What can be told about a model without running it.
namespace onnxvet::commands {

// The constraints that a model breaks as its facts stand: Errors, then Notes for what depends on sizes.
// The model must have been inferred. Nodes in function bodies are not seen, so inline first. Linear and cheap.
std::vector<Finding> hazard_findings(const ir::Model& model, Target target, const Deployment& deployment);

// Notes on the nodes that ONNX Runtime's CUDA provider would run on the CPU. Likewise for an inferred model.
std::vector<Finding> placement_findings(const ir::Model& model, Target target, const Deployment& deployment);

// Notes on where the data can make a tensor empty that releases older than the measured one fail on. None if the
// deployment names its release.
std::vector<Finding> older_release_findings(const ir::Model& model, Target target, const Deployment& deployment);

// A finding with the node's path, operator and shapes filled in.
Finding finding_at(const ir::Node& node, std::string id, std::string cause);

inline bool is_error(const Finding& finding) { return finding.severity == Finding::Severity::Error; }
bool has_error(const std::vector<Finding>& findings);
void append(std::vector<Finding>& findings, std::vector<Finding> more);
void put_errors_first(std::vector<Finding>& findings);

}  // namespace onnxvet::commands
