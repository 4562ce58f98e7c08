// Siblings that cut one value apart.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/quantization.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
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
  if (!ir::is_any(node, "Slice|Gather") || !node.output() || ir::is_wrapped_by_quantization(node)) return std::nullopt;
  const bool drops_axis = node.is("Gather") && ir::input_rank(node, 1) == 0;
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
  return tiles.back().piece.end() == ir::fixed_size(whole, first.piece.axis) ? tiles : std::vector<Cut>();
}

// What follows a Split's part, and the value that this replaces.
struct Ending {
  View view;
  const Value* result;
  bool is_extra;  // it stands for no node of today
};

// A part has the axis that a Gather drops. A view that reads the Gather can drop it as well.
Ending ending_of(const Cut& cut, int64_t opset) {
  if (!cut.drops_axis) return {{}, cut.result, false};
  const Node* reader = cut.result->sole_user();
  if (reader && is_view(*reader) && reader->output()->shape()) {
    ir::Shape part = *cut.piece.whole->shape();
    part[cut.piece.axis] = 1;
    if (const auto view = plan_view(part, *reader->output()->shape(), opset)) return {*view, reader->output(), false};
  }
  return {{"Squeeze", {cut.piece.axis}}, cut.result, true};
}

// x[0:2], x[2:5], x[5:]  ->  Split(x, [2, 3, the rest])
Rewrite merge_into_split(const Match& match) {
  const auto first = cut_by(match.root());
  if (!first || first->piece.start != 0) return decline("it is not the first range of a fixed axis");
  const Value* whole = first->piece.whole;
  if (whole->uses().size() > kMostPieces || !whole->shape()) return decline("its input has too many readers");
  const std::vector<Cut> tiles = tiling_from(*first);
  if (tiles.size() < 2) return decline("its siblings do not cover the axis");
  ir::Ints sizes;
  std::vector<Ending> endings;
  for (const Cut& cut : tiles) {
    sizes.push_back(cut.piece.count);
    endings.push_back(ending_of(cut, match.opset()));
  }
  const auto extra = std::count_if(endings.begin(), endings.end(), [](const Ending& end) { return end.is_extra; });
  if (1 + extra >= std::ssize(tiles)) return decline("a Split and its Squeezes would be no fewer nodes");
  Patch patch = match.patch();
  const Node& split = add_split(patch, match.opset(), whole, first->piece.axis, sizes);
  for (size_t i = 0; i < tiles.size(); ++i)
    patch.replace(endings[i].result, add_view(patch, split.output(i), endings[i].view));
  return patch;
}

// Squeeze(each part of Split(x))  ->  Gather(x, 0), Gather(x, 1), ...
Rewrite gather_instead(const Match& match) {
  const Node& split = match.root();
  const auto axis = ir::read_axis(split, 0);
  if (!axis || ir::read_split_sizes(split) != ir::Ints(split.outputs().size(), 1))
    return decline("its parts are not of size 1");
  Patch patch = match.patch();
  for (const Value* part : split.outputs()) {
    if (!part || !part->is_used()) continue;
    const Node* reader = part->sole_user();
    if (!reader || !reader->is("Squeeze") || !reader->output() || ir::read_unit_axes(*reader) != ir::Ints{*axis})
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
