#pragma once

#include "commands/reduce/excerpt.h"

namespace onnxvet::commands {

using StillFails = std::function<bool(const Nodes&)>;

// Few nodes of one graph that still fail: without any one of them they would not. The search starts at `suspect`,
// which may be null or lie in a subgraph of `main`. Nothing if not even all of `main` fails.
std::optional<Nodes> find_failing_nodes(const ir::Graph& main, const ir::Node* suspect, const StillFails& still_fails);

}  // namespace onnxvet::commands
