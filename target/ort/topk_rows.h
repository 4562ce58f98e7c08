#pragma once

#include "ir/ops/axes.h"
#include "target/constraint.h"

namespace onnxvet::target {

// The provider returns early for k = 0, so only the other axes matter.
inline Condition topk_has_no_rows(const Site& site) {
  const auto axis = ir::normalize_axis(site.node.int_or("axis", -1), site.rank());
  Condition empty;
  for (int64_t i = 0; i < site.rank(); ++i) {
    if (i != axis) empty = empty | is_zero((*site.shape(0))[i]);
  }
  return empty;
}

}  // namespace onnxvet::target
