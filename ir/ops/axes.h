#pragma once

#include <optional>

#include "ir/graph.h"

namespace onnxvet::ir {

// With an unknown rank, only an axis that is not negative is understood.
std::optional<int64_t> normalize_axis(int64_t axis, std::optional<int64_t> rank);
// Sorted. Nothing if an axis repeats.
std::optional<Ints> normalize_axes(Ints axes, std::optional<int64_t> rank);
bool contains(const Ints& list, int64_t number);
// 0, 1, ..., count - 1
Ints first_numbers(int64_t count);
Ints inverse_perm(const Ints& perm);

// The rank of an input, which may be omitted.
std::optional<int64_t> input_rank(const Node& node, size_t index = 0);
// The size of an axis, if it is a number.
std::optional<int64_t> fixed_size(const Value& value, int64_t axis);

}  // namespace onnxvet::ir
