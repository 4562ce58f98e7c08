#include "passes/chain/moves.h"

#include <algorithm>

#include "ir/ops/readers.h"

namespace onnxvet::passes::chain {

ir::Ints compose(const ir::Ints& first, const ir::Ints& second) {
  ir::Ints both;
  for (const int64_t axis : second) both.push_back(first[axis]);
  return both;
}

View plan_transpose(const ir::Ints& perm) {
  return std::is_sorted(perm.begin(), perm.end()) ? View{} : View{"Transpose", perm};
}

std::optional<ir::Tensor> indices_for_shape(const Node& gather, const ir::Shape& shape) {
  constexpr int64_t kMostCopiedIndices = 512;
  const ir::Tensor* indices = gather.is("Gather") && gather.input(0) ? gather.constant_input(1) : nullptr;
  const ir::Shape* data = indices ? gather.input(0)->shape() : nullptr;
  const auto axis = data ? ir::read_axis(gather, 0) : std::nullopt;
  if (!axis || shape.size() + 1 < data->size()) return std::nullopt;
  if (indices->count() > kMostCopiedIndices && !gather.input(1)->sole_user()) return std::nullopt;
  const int64_t later = std::ssize(*data) - *axis - 1;
  const bool keeps_other_axes = std::equal(data->begin(), data->begin() + *axis, shape.begin()) &&
                                std::equal(data->end() - later, data->end(), shape.end() - later);
  const auto dims = ir::numbers(ir::Shape(shape.begin() + *axis, shape.end() - later));
  if (!keeps_other_axes || !dims || ir::element_count(*dims) != indices->count()) return std::nullopt;
  return indices->reshaped(*dims);
}

const Value* add_move(Patch& patch, const Value* data, const View& move) {
  return move.op == "Transpose" ? patch.add("Transpose", {data}, {{"perm", move.parameter}})
                                : add_view(patch, data, move);
}

}  // namespace onnxvet::passes::chain
