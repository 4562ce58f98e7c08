#pragma once

#include <string>
#include <vector>

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

// What can be told about a model without running it.
namespace onnxvet {

// The constraints that a model breaks as its facts stand: Errors, then Notes for what depends on sizes.
// The model must have been inferred. Nodes in function bodies are not seen, so inline first. Linear and cheap.
std::vector<Finding> hazard_findings(const ir::Model& model, Target target, const Deployment& deployment);

// Notes on the nodes that ONNX Runtime's CUDA provider would run on the CPU. Likewise for an inferred model.
std::vector<Finding> placement_findings(const ir::Model& model, Target target, const Deployment& deployment);

// A finding with the node's path, operator and shapes filled in.
Finding finding_at(const ir::Node& node, std::string id, std::string cause);

bool has_error(const std::vector<Finding>& findings);

}  // namespace onnxvet
