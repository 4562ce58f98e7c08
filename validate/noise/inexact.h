#pragma once

#include <unordered_set>

#include "ir/model.h"

namespace onnxvet::validate {

// The values of an inferred model that carry rounding errors: floats that are computed from the data or from weights.
// Arithmetic on sizes, masks and whole numbers is exact, or the same in every runtime.
std::unordered_set<const ir::Value*> find_inexact_values(const ir::Model& model);

}  // namespace onnxvet::validate
