#pragma once

#include <unordered_map>

#include "target/ort/kernels.h"
#include "target/ort/session/loaded_model.h"
#include "target/placement.h"

namespace onnxvet::target {

// Which provider has which node. A node in neither map has none, and the model does not load.
struct Partition {
  std::unordered_map<const ir::Node*, const Kernel*> on_gpu;
  std::unordered_map<const ir::Node*, Placement::OnCpu> on_cpu;
};

// Gives out the nodes of every graph, and expands those that no provider takes.
Partition partition(LoadedModel& loaded, const PlacementSettings& settings);

// Before the runtime optimizes a model that has local functions, it also expands what no provider takes.
void expand_ahead_of_time(LoadedModel& loaded);

}  // namespace onnxvet::target
