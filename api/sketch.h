#pragma once

#include "onnxvet/report.h"
#include "passes/engine/context.h"

namespace onnxvet::api {

struct Sketches {
  Sketch before;
  Sketch after;
};

// What a proposal removes, and what it adds.
Sketches sketches_of(const passes::Proposal& proposal);

}  // namespace onnxvet::api
