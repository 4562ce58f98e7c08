#pragma once

#include <optional>

#include "commands/common/problem.h"
#include "target/spec.h"

namespace onnxvet::commands {

// Why a model that runs on the target's GPU provider may be slow there.
struct Speed {
  Problems notes;  // nodes on the CPU, host copies, what blocks a CUDA graph, convolutions on dynamic sizes
  std::optional<bool> cuda_graph;  // whether one can be captured; nothing for a target that has none
};
Speed predict_speed(const ir::Model& model, const target::Spec& target);

}  // namespace onnxvet::commands
