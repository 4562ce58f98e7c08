#pragma once

#include "onnxvet/report.h"
#include "passes/engine/context.h"

namespace onnxvet::api {

struct Sketches {
  Sketch before;
  Sketch after;
};

// One node, for a finding.
Sketch sketch_of(const ir::Node& node);

// What a proposal removes, and what it adds.
Sketches sketches_of(const passes::Proposal& proposal);

}  // namespace onnxvet::api
