// Siblings that cut one value apart.
#include <algorithm>

#include "passes/chain/moves.h"
#include "passes/chain/pieces.h"
#include "passes/chain/rules.h"

namespace onnxvet::passes::chain {
namespace {

struct Cut {
  Piece piece;
  const Value* result;
  bool drops_axis;  // a Gather of a scalar index
};

std::optional<Cut> cut_by(const Node& node) {
  if (!is_any(node, {"Slice", "Gather"}) || !node.output() || is_wrapped_by_quantization(node)) return std::nullopt;
  const bool drops_axis = node.is("Gather") && input_rank(node, 1) == 0;
  const auto piece = drops_axis ? gathered_piece(node) : piece_of(*node.output());
  return piece ? std::optional(Cut{*piece, node.output(), drops_axis}) : std::nullopt;
}

// The siblings that go on where `first` ends, up to the end of the axis. Empty if they leave a gap.
std::vector<Cut> tiling_from(const Cut& first) {
  const Value& whole = *first.piece.whole;
  std::vector<Cut> siblings;
  for (const ir::Use& use : whole.uses()) {
    const auto cut = &use.node->graph() == &first.result->graph() ? cut_by(*use.node) : std::nullopt;
    if (cut && cut->piece.shares_axis_with(first.piece)) siblings.push_back(*cut);
  }
  std::stable_sort(siblings.begin(), siblings.end(),
                   [](const Cut& a, const Cut& b) { return a.piece.start < b.piece.start; });
  std::vector<Cut> tiles = {first};
  for (const Cut& cut : siblings) {
    if (cut.piece.start == tiles.back().piece.end()) tiles.push_back(cut);
  }
  return tiles.back().piece.end() == fixed_size(whole, first.piece.axis) ? tiles : std::vector<Cut>();
}

// Whether the Squeeze that the cut needs will merge into its reader.
bool squeeze_is_free(const Cut& cut, int64_t opset) {
  const Node* reader = cut.result->sole_user();
  if (!reader || !is_view(*reader) || !reader->output()->shape()) return false;
  ir::Shape part = *cut.piece.whole->shape();
  part[cut.piece.axis] = 1;
  return plan_view(part, *reader->output()->shape(), opset).has_value();
}

Rewrite merge_into_split(const Match& match) {
  const auto first = cut_by(match.root());
  if (!first || first->piece.start != 0) return decline("it is not the first range of a fixed axis");
  const Value* whole = first->piece.whole;
  if (whole->uses().size() > kMostPieces || !whole->shape()) return decline("its input has too many readers");
  const std::vector<Cut> tiles = tiling_from(*first);
  if (tiles.size() < 2) return decline("its siblings do not cover the axis");
  const auto squeezes = std::count_if(tiles.begin(), tiles.end(), [&](const Cut& cut) {
    return cut.drops_axis && !squeeze_is_free(cut, match.opset());
  });
  if (1 + squeezes >= std::ssize(tiles)) return decline("a Split and its Squeezes would be no fewer nodes");

  ir::Ints sizes;
  for (const Cut& cut : tiles) sizes.push_back(cut.piece.count);
  Patch patch = match.patch();
  const int64_t axis = first->piece.axis;
  const Node& split = add_split(patch, match.opset(), whole, axis, sizes);
  for (size_t i = 0; i < tiles.size(); ++i) {
    patch.replace(tiles[i].result,
                  tiles[i].drops_axis ? patch.add_with_axes("Squeeze", split.output(i), {axis}) : split.output(i));
  }
  return patch;
}

Rewrite gather_instead(const Match& match) {
  const Node& split = match.root();
  const auto axis = read_axis(split, 0);
  if (!axis || read_split_sizes(split) != ir::Ints(split.outputs().size(), 1))
    return decline("its parts are not of size 1");
  Patch patch = match.patch();
  for (const Value* part : split.outputs()) {
    if (!part || !part->is_used()) continue;
    const Node* reader = part->sole_user();
    if (!reader || !reader->is("Squeeze") || !reader->output() || read_unit_axes(*reader) != ir::Ints{*axis})
      return decline("a part keeps its axis");
    const ir::Tensor index = ir::Tensor::list({static_cast<int64_t>(part->index())}).reshaped({});
    patch.replace(reader->output(), patch.add("Gather", {split.input(0), patch.constant(index)}, {{"axis", *axis}}));
  }
  return patch;
}

}  // namespace

void add_split_rules(Rules& rules) {
  rules.push_back({.name = "chain/split",
                   .summary = "Turns sibling Slices or Gathers that cover an axis into one Split",
                   .phase = Phase::Merge,
                   .patterns = {"Slice|Gather(x, ...)"},
                   .rewrite = merge_into_split});
  rules.push_back({.name = "chain/unbind",
                   .summary = "Turns a Split whose every part is squeezed into Gathers",
                   .phase = Phase::Merge,
                   .patterns = {"Split(x, ...)"},
                   .rewrite = gather_instead});
}

}  // namespace onnxvet::passes::chain
