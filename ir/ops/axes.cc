#include "ir/ops/axes.h"

#include <algorithm>
#include <numeric>

namespace onnxvet::ir {

std::optional<int64_t> normalize_axis(int64_t axis, std::optional<int64_t> rank) {
  if (!rank) return axis >= 0 ? std::optional(axis) : std::nullopt;
  if (axis < -*rank || axis >= *rank) return std::nullopt;
  return axis < 0 ? axis + *rank : axis;
}

std::optional<Ints> normalize_axes(Ints axes, std::optional<int64_t> rank) {
  constexpr size_t kMostAxes = 64;  // rules take quadratic time in the number of axes
  if (axes.size() > kMostAxes) return std::nullopt;
  for (int64_t& axis : axes) {
    const auto normal = normalize_axis(axis, rank);
    if (!normal) return std::nullopt;
    axis = *normal;
  }
  std::sort(axes.begin(), axes.end());
  if (std::adjacent_find(axes.begin(), axes.end()) != axes.end()) return std::nullopt;
  return axes;
}

bool contains(const Ints& list, int64_t number) { return std::find(list.begin(), list.end(), number) != list.end(); }

Ints first_numbers(int64_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Ints inverse_perm(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

std::optional<int64_t> input_rank(const Node& node, size_t index) {
  if (const Tensor* tensor = node.constant_input(index)) return tensor->rank();
  return node.input(index) ? node.input(index)->rank() : std::nullopt;
}

std::optional<int64_t> fixed_size(const Value& value, int64_t axis) {
  if (axis < 0) return std::nullopt;
  if (const Tensor* tensor = value.constant(); tensor && axis < tensor->rank()) return tensor->dims()[axis];
  return axis < value.rank().value_or(0) ? (*value.shape())[axis].number() : std::nullopt;
}

}  // namespace onnxvet::ir
