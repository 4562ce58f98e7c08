#pragma once

#include <set>
#include <vector>

#include "ir/infer/inference.h"

namespace onnxvet::passes {

// The subgraphs with a node that cannot run. Such a branch is harmless while it is not taken. But once its shapes are
// spelled out, runtimes see the fault when they load the model. So the driver only inlines and repairs there.
class FailingBranches {
 public:
  FailingBranches() = default;
  explicit FailingBranches(const std::vector<ir::Contradiction>& contradictions);

  // Also true for a graph that is nested in one.
  bool contains(const ir::Graph& graph) const;
  // A patch at `root` may have copied a failing subgraph, and nothing tells which of the new ones that is.
  void follow_patch(const ir::Node& root, const std::vector<ir::Node*>& added);
  // Takes the declared shapes off their inner values.
  void withhold_shapes(const ir::Graph& main) const;

 private:
  std::set<const ir::Graph*> graphs_;
};

}  // namespace onnxvet::passes
