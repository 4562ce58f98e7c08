#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes::fold {

// Folds a small result of constants that are too large to store, such as a corner of a computed table.
Rewrite fold_through_oversized(const Match& match);

}  // namespace onnxvet::passes::fold
