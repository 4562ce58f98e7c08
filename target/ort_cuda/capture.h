#pragma once

#include "target/ort_cuda/partition.h"

namespace onnxvet::target {

// The nodes of the main graph that a session with `enable_cuda_graph` takes, but that fail or go wrong in its runs.
std::vector<Placement::Blocker> find_capture_blockers(const ir::Graph& graph, const Partition& nodes);

}  // namespace onnxvet::target
