// Gathers and scatters that the kernels refuse, written with positions in a flattened tensor.

#include <algorithm>
#include <utility>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/tensor_layout.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

constexpr int64_t kMostPositions = 1 << 20;  // that a repair stores in the model

// How far the indices into an axis lie from its start. Mod makes the negative ones count from the end.
const Value* offsets_along(Patch& patch, const Value* indices, int64_t size, int64_t stride) {
  const Value* wide = patch.add("Cast", {indices}, {{"to", static_cast<int64_t>(ir::DType::Int64)}});
  return patch.add("Mul", {patch.add("Mod", {wide, patch.ints({size})}), patch.ints({stride})});
}

// For each element of a tensor of `sizes`, the sum of its coordinates times `strides`.
ir::Ints positions_by(const ir::Ints& sizes, const ir::Ints& strides) {
  ir::Ints positions = {0};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    ir::Ints finer;
    for (const int64_t start : positions) {
      for (int64_t i = 0; i < sizes[axis]; ++i) finer.push_back(start + (i * strides[axis]));
    }
    positions = std::move(finer);
  }
  return positions;
}

// Each index becomes a position in the flattened data: its own value times the stride of the axis, plus a constant for
// its coordinates on the other axes.
Rewrite elements_on_one_axis(const Match& match) {
  const Node& node = match.root();
  const std::optional<ir::Ints> data = fixed_sizes(node.input(0));
  const std::optional<ir::Ints> indices = fixed_sizes(node.input(1));
  const std::optional<int64_t> axis = ir::read_axis(node, 0);
  if (!data || !indices || !axis || data->size() != indices->size()) return decline_aloud(kNotFixed);
  if (ir::element_count(*indices) > kMostPositions) return decline_aloud("it has too many indices");
  Patch patch = match.patch();
  const auto flat = [&](const Value* value) { return patch.add("Reshape", {value, patch.ints({-1})}); };
  ir::Ints strides = strides_of(*data);
  const Value* along = offsets_along(patch, flat(node.input(1)), (*data)[*axis], std::exchange(strides[*axis], 0));
  Inputs inputs = {flat(node.input(0)), patch.add("Add", {along, patch.ints(positions_by(*indices, strides))})};
  if (node.input(ir::Scatter::kUpdates)) inputs.push_back(flat(node.input(ir::Scatter::kUpdates)));
  const Value* result = patch.add_like(node, inputs, {{"axis", int64_t{0}}}).output();
  return patch.replace(
      node.output(), patch.add("Reshape", {result, patch.ints(node.input(ir::Scatter::kUpdates) ? *data : *indices)}));
}

// The data of a GatherND or ScatterND as a matrix with one row for each slice that can be addressed.
struct Rows {
  const Value* matrix;
  const Value* chosen;  // [number of index tuples]
  int64_t width;
};

std::optional<Rows> as_rows(Patch& patch, const Node& node) {
  const std::optional<ir::Ints> data = fixed_sizes(node.input(0));
  const int64_t rank = ir::input_rank(node, 1).value_or(0);
  const int64_t depth = rank > 0 ? ir::fixed_size(*node.input(1), rank - 1).value_or(0) : 0;
  if (!data || depth < 1 || depth > std::ssize(*data) || node.int_or("batch_dims", 0) != 0) return std::nullopt;
  const ir::Ints strides = strides_of(*data);
  const int64_t width = strides[depth - 1];
  const Value* tuples = patch.add("Reshape", {node.input(1), patch.ints({-1, depth})});
  const Value* chosen = nullptr;
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Value* which = patch.scalar(ir::DType::Int64, static_cast<double>(axis));
    const Value* column = patch.add("Gather", {tuples, which}, {{"axis", int64_t{1}}});
    const Value* offsets = offsets_along(patch, column, (*data)[axis], strides[axis] / width);
    chosen = chosen ? patch.add("Add", {chosen, offsets}) : offsets;
  }
  return Rows{patch.add("Reshape", {node.input(0), patch.ints({-1, width})}), chosen, width};
}

Rewrite gather_rows(const Match& match) {
  const Node& node = match.root();
  Patch patch = match.patch();
  const std::optional<Rows> rows = as_rows(patch, node);
  const std::optional<ir::Ints> target = fixed_sizes(node.output());
  if (!rows || !target) return decline_aloud(kNotFixed);
  const Value* gathered = patch.add("Gather", {rows->matrix, rows->chosen});
  return patch.replace(node.output(), patch.add("Reshape", {gathered, patch.ints(*target)}));
}

Rewrite scatter_rows(const Match& match) {
  const Node& node = match.root();
  Patch patch = match.patch();
  const std::optional<Rows> rows = as_rows(patch, node);
  if (!rows || !node.input(ir::Scatter::kUpdates)) return decline_aloud(kNotFixed);
  const Value* column = patch.add_with_axes("Unsqueeze", rows->chosen, {1});
  const Value* indices = patch.add("Expand", {column, patch.ints({1, rows->width})});
  const Value* updates = patch.add("Reshape", {node.input(ir::Scatter::kUpdates), patch.ints({-1, rows->width})});
  const Value* scattered = patch.add("ScatterElements", {rows->matrix, indices, updates}, node.attributes);
  return patch.replace(node.output(), patch.add("Reshape", {scattered, patch.ints(*fixed_sizes(node.input(0)))}));
}

Rewrite expand_data_to_batch(const Match& match) {
  const Node& node = match.root();
  const std::optional<ir::Ints> data = fixed_sizes(node.input(0));
  const std::optional<ir::Ints> indices = fixed_sizes(node.input(1));
  if (!data || !indices) return decline_aloud(kNotFixed);
  const int64_t count = std::min({node.int_or("batch_dims", 0), std::ssize(*data), std::ssize(*indices)});
  ir::Ints target = *data;
  for (int64_t axis = 0; axis < count; ++axis) {
    if ((*data)[axis] != 1) return decline_aloud("its data has more than one batch, so its meaning is unknown");
    target[axis] = (*indices)[axis];
  }
  Patch patch = match.patch();
  const Value* expanded = patch.add("Expand", {node.input(0), patch.ints(target)});
  return patch.replace(node, patch.add_like(node, {expanded, node.input(1)}));
}

}  // namespace

void add_indexing_repairs(Repairs& repairs) {
  repairs.push_back({"elements-rank",
                     "Flatten the operands of a GatherElements or ScatterElements that has too many axes",
                     "GatherElements|ScatterElements",
                     {"kernel-rank"},
                     elements_on_one_axis});
  repairs.push_back({"gathernd-rank",
                     "Write a GatherND that has too many axes as a Gather of rows",
                     "GatherND",
                     {"kernel-rank"},
                     gather_rows});
  repairs.push_back({"gathernd-batch",
                     "Expand a GatherND's single batch of data to the batch axes of its indices",
                     "GatherND",
                     {"gathernd-batch"},
                     expand_data_to_batch});
  repairs.push_back({"scatternd-elements",
                     "Write a ScatterND whose reduction has no kernel for its type as ScatterElements",
                     "ScatterND",
                     {"scatternd-reduction-type"},
                     scatter_rows});
}

}  // namespace onnxvet::passes::repair
