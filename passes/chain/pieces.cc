#include "passes/chain/pieces.h"

#include <numeric>

#include "ir/ops/axes.h"
#include "ir/ops/quantization.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"

namespace onnxvet::passes::chain {
namespace {

std::optional<Piece> sliced_piece(const ir::Node& slice) {
  const auto slices = ir::read_slice(slice);
  if (!slices || slices->size() != 1) return std::nullopt;
  const auto size = ir::fixed_size(*slice.input(0), slices->front().axis);
  if (!size) return std::nullopt;
  const ir::Positions positions = ir::positions_of(slices->front(), *size);
  if (positions.step != 1 || positions.count == 0) return std::nullopt;
  return Piece{slice.input(0), slices->front().axis, positions.start, positions.count};
}

std::optional<Piece> split_piece(const ir::Node& split, size_t index) {
  const auto sizes = ir::read_split_sizes(split);
  if (!sizes) return std::nullopt;
  const int64_t start = std::accumulate(sizes->begin(), sizes->begin() + static_cast<int64_t>(index), int64_t{0});
  return Piece{split.input(0), *ir::read_axis(split, 0), start, (*sizes)[index]};
}

}  // namespace

std::optional<Piece> gathered_piece(const ir::Node& gather) {
  const ir::Tensor* indices = gather.constant_input(1);
  if (!gather.input(0) || !indices || !ir::is_integer(indices->dtype()) || indices->count() == 0) return std::nullopt;
  const auto axis = ir::read_axis(gather, 0);
  const auto size = axis ? ir::fixed_size(*gather.input(0), *axis) : std::nullopt;
  const auto start = size ? ir::normalize_axis(indices->int_at(0), size) : std::nullopt;
  if (!start) return std::nullopt;
  for (int64_t i = 1; i < indices->count(); ++i) {
    if (ir::normalize_axis(indices->int_at(i), size) != *start + i) return std::nullopt;
  }
  return Piece{gather.input(0), *axis, *start, indices->count()};
}

std::optional<Piece> piece_of(const ir::Value& value) {
  const ir::Node* node = value.producer();
  if (!node || !ir::is_any(*node, "Slice|Split|Gather") || node->outputs().size() > kMostPieces) return std::nullopt;
  if (!node->input(0) || ir::is_wrapped_by_quantization(*node)) return std::nullopt;
  if (node->is("Slice")) return sliced_piece(*node);
  if (node->is("Split")) return split_piece(*node, value.index());
  return ir::input_rank(*node, 1) == 1 ? gathered_piece(*node) : std::nullopt;
}

}  // namespace onnxvet::passes::chain
