#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

// Standard operators for some of ONNX Runtime's own, so that a model that is meant for the GPU can be run without one.
namespace onnxvet::ir {

// The model's operators that only the GPU has a kernel for, and that have an expansion. Sorted, and each once.
std::vector<std::string> gpu_only_operators(const Model& model);

// Replaces the nodes of those operators, in subgraphs too. The outputs of a replaced node keep their names.
void expand_for_cpu(Model& model);

// Adds the equal of `node`, whose inputs have their facts, to `graph`: in front of `before`, or at the end. Returns its
// outputs, which have no names, or nothing for an operator or a form that has no expansion.
std::vector<Value*> expand_node(const Node& node, int64_t opset, Graph& graph, Node* before = nullptr);

}  // namespace onnxvet::ir
