#pragma once

#include "target/ort/session/loaded_model.h"

// Those of ONNX Runtime's default graph optimizations that bear on where nodes run, after onnxruntime/core/optimizer.
// Each goes over one graph without its subgraphs, and returns whether it changed anything.
namespace onnxvet::target {

// The first level, which comes before the nodes are given to providers: all of the below, until nothing changes.
void optimize_before_placement(LoadedModel& loaded);

bool drop_idle_nodes(ir::Graph& graph);
bool merge_duplicates(ir::Graph& graph);
// With the subgraphs, since what is known of a value's sizes reaches into them.
bool fold_constants(LoadedModel& loaded);
bool fuse_reshape_targets(ir::Graph& graph);

}  // namespace onnxvet::target
