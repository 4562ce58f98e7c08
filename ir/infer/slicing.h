#pragma once

#include <optional>

#include "ir/symbolic/dim.h"

namespace onnxvet::ir {

// The positions first, first + step, ... that a Slice takes from one axis.
struct Span {
  Dim first;
  Dim count;
};

// `step` is not 0. Nothing where runtimes disagree, or where a bound is too long an expression.
std::optional<Span> slice_span(const Dim& size, const Dim& start, const Dim& end, int64_t step);

}  // namespace onnxvet::ir
