#pragma once

#include "commands/common/problem.h"
#include "target/spec.h"

// What the target says of a model. The model must have been inferred. Nodes in function bodies are not seen, so inline
// first. All of it is linear and cheap.
namespace onnxvet::commands {

// The constraints that the model breaks as its facts stand: errors, then notes for what depends on sizes.
Problems find_hazards(const ir::Model& model, const target::Spec& target);

// Notes on the nodes that the provider would leave to the CPU, or that the runtime would expand.
Problems find_nodes_without_kernel(const ir::Model& model, const target::Spec& target);
Problem note_on_missing_kernel(const ir::Model& model, const ir::Node& node, const target::Support& support,
                               const target::Spec& target);
std::string fix_for_missing_kernel(const ir::Model& model, const ir::Node& node, const target::Spec& target);
// It gives a few sizes, which a GPU provider computes on the host anyway.
bool is_shape_arithmetic(const ir::Node& node);

// Notes on where the data can make a tensor empty that `older` fails on and `usual` does not.
Problems find_older_release_hazards(const ir::Model& model, const target::Spec& usual, const target::Spec& older);

}  // namespace onnxvet::commands
