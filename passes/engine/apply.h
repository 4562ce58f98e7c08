#pragma once

#include <vector>

#include "ir/infer/inference.h"
#include "passes/engine/names.h"
#include "passes/engine/plan.h"

namespace onnxvet::passes {

// The origins of the root and of the removed nodes.
std::vector<ir::Origin> origins_of(const Patch& patch, const Plan& plan);

// Gives the draft's nodes their origins and its values their names. The model stays as it is.
void label_draft(Patch& patch, const Plan& plan, Names& names);

// Edits the model, and returns the new nodes.
std::vector<Node*> apply_patch(Patch& patch, const Plan& plan, ir::Model& model, Names& names,
                               ir::Inference& inference);

// The readers of `value` must be inferred again.
void mark_readers_stale(const Value& value);

}  // namespace onnxvet::passes
