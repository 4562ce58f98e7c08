#pragma once

#include <optional>

#include "ir/infer/inference.h"
#include "target/stack.h"

namespace onnxvet::target {

// A copy of a model, to be rewritten as ONNX Runtime does while it makes a session. It is only looked at, never run or
// saved: a constant that the runtime would compute is a value with neither a producer nor, mostly, its elements.
class LoadedModel {
 public:
  // The model's functions must have been inlined.
  LoadedModel(const ir::Model& given, Version release);

  const ir::Model& model() const { return model_; }
  ir::Graph& graph() const { return *model_.graph; }
  Version release() const { return release_; }

  // Whatever reads `old`, a graph's outputs too, reads `replacement`.
  static void replace(ir::Value* old, ir::Value* replacement);
  // Replaces the node's outputs by constants, and erases it with all that only it needed.
  static void fold(ir::Node& node);
  // Puts `body` in the node's place. `inputs` stand for the body's. Gives the new nodes.
  std::vector<ir::Node*> inline_body(ir::Node& node, const ir::Graph& body, std::span<ir::Value* const> inputs);
  // Replaces the node by those that define it. Gives nothing, and leaves it, where they are not known.
  std::vector<ir::Node*> expand(ir::Node& node);
  // Adds a node in front of `before`, on whose behalf it is reported.
  ir::Node& add(std::string op, const std::vector<ir::Value*>& inputs, ir::Node& before);

 private:
  ir::Model model_;
  Version release_;
  ir::Inference inference_;
};

bool is_constant(const ir::Value* value);

}  // namespace onnxvet::target
