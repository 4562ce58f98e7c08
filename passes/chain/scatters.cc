#include <algorithm>

#include "ir/ops/axes.h"
#include "passes/chain/rules.h"
#include "passes/common/builders.h"

namespace onnxvet::passes::chain {
namespace {

// The row-major place that each index tuple names among the leading axes of sizes `dims`.
std::optional<ir::Ints> flat_places(const ir::Tensor& indices, const ir::Ints& dims) {
  ir::Ints places;
  for (int64_t start = 0; start < indices.count(); start += std::ssize(dims)) {
    int64_t place = 0;
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      const int64_t index = indices.int_at(start + axis);
      if (index < -dims[axis] || index >= dims[axis]) return std::nullopt;
      place = (place * dims[axis]) + (index < 0 ? index + dims[axis] : index);
    }
    places.push_back(place);
  }
  return places;
}

// ScatterND(x, every place once, updates)  ->  updates, in the order of the places
Rewrite overwrite_all(const Match& match) {
  const ir::Tensor& indices = match.tensor("indices");
  const Value* data = match.value("x");
  const Value* updates = match.value("updates");
  if (match.root().string_or("reduction", "none") != "none") return decline("it combines the updates with the input");
  const int64_t depth = indices.rank() > 0 ? indices.dims().back() : 0;
  if (depth == 0 || depth > data->rank().value_or(0) || !updates->shape()) return decline("a shape is unknown");
  const auto dims = ir::numbers(ir::Shape(data->shape()->begin(), data->shape()->begin() + depth));
  if (!dims || ir::element_count(*dims) != indices.count() / depth) return decline("it may leave a part of the input");
  const auto places = flat_places(indices, *dims);
  if (!places) return decline("an index lies outside the input");
  ir::Ints sorted = *places;
  std::ranges::sort(sorted);
  if (sorted != ir::first_numbers(std::ssize(sorted))) return decline("it writes a place twice");

  Patch patch = match.patch();
  if (*places != sorted) {
    if (indices.rank() != 2) return decline("it reorders updates that lie along several axes");
    const ir::Tensor order = ir::Tensor::list(ir::inverse_perm(*places)).reshaped(*dims);
    return patch.replace(match.root().output(), patch.add("Gather", {updates, patch.constant(order)}));
  }
  if (updates->rank() == data->rank() && ir::Ints(indices.dims().begin(), indices.dims().end() - 1) == *dims)
    return bypass_root(match, updates);
  const auto view = plan_view(*updates->shape(), *data->shape(), match.opset());
  if (!view) return decline("no single node gives this shape at every size");
  return patch.replace(match.root().output(), add_view(patch, updates, *view));
}

}  // namespace

void add_scatter_rules(Rules& rules) {
  rules.push_back({.name = "chain/scatter-all",
                   .summary = "Replaces a ScatterND that overwrites all of its input by its updates",
                   .patterns = {"ScatterND(x, #indices, updates)"},
                   .rewrite = overwrite_all});
}

}  // namespace onnxvet::passes::chain
