// What a Concat's operands have in common.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/quantization.h"
#include "ir/ops/readers.h"
#include "passes/chain/pieces.h"
#include "passes/chain/rules.h"
#include "passes/common/builders.h"

namespace onnxvet::passes::chain {
namespace {

using ir::Ints;

// A Gather copies block by block. With shorter blocks it is slower than Slices and a Concat.
constexpr int64_t kShortestGatheredBlock = 32;
// So many short Slices cost more to start than a Gather of single elements takes.
constexpr int64_t kFewestWindows = 4;
constexpr int64_t kMostGatheredPositions = 512;

bool is_whole(const Node& concat) {
  return !concat.inputs().empty() && std::count(concat.inputs().begin(), concat.inputs().end(), nullptr) == 0;
}

bool same_axis(const Node& a, const Node& b) {
  return a.int_or("axis", 1) == b.int_or("axis", 1) ||
         (ir::read_axis(a, 1) && ir::read_axis(a, 1) == ir::read_axis(b, 1));
}

Rewrite with_operands(const Match& match, Patch& patch, const Inputs& operands) {
  const Node& node = match.root();
  return patch.replace(node.output(), operands.size() == 1 ? operands[0] : patch.add_like(node, operands).output());
}

// Every reader is a Concat on the axis of the one that made it, so that none will need it in the end.
bool is_only_joined(const Value& joined) {
  const Node& maker = *joined.producer();
  const auto joins_alike = [&](const ir::Use& use) {
    return use.node->is("Concat") && &use.node->graph() == &maker.graph() && same_axis(*use.node, maker) &&
           (joined.uses().size() == 1 || use.node->inputs().size() < kMostPieces);
  };
  return !joined.is_output() && joined.uses().size() <= kMostPieces && std::ranges::all_of(joined.uses(), joins_alike);
}

// Concat(a, Concat(b, c))  ->  Concat(a, b, c)
Rewrite flatten_nested(const Match& match) {
  const Node& node = match.root();
  if (!is_whole(node)) return decline("an operand is omitted");
  Inputs operands;
  bool flattened = false;
  for (const Value* operand : node.inputs()) {
    const Node* inner = operand->produced_by("Concat");
    if (inner && is_only_joined(*operand) && inner->inputs().size() < kMostPieces && same_axis(*inner, node)) {
      operands.insert(operands.end(), inner->inputs().begin(), inner->inputs().end());
      flattened = true;
    } else {
      operands.push_back(operand);
    }
  }
  if (!flattened) return decline("no operand is an unshared Concat on the same axis");
  Patch patch = match.patch();
  return with_operands(match, patch, operands);
}

// The operands from `first` on that follow each other in one value, as one piece, and how many they are.
std::pair<std::optional<Piece>, size_t> run_from(const Node& concat, size_t first, int64_t axis) {
  auto run = piece_of(*concat.input(first));
  if (!run || run->axis != axis) return {std::nullopt, 1};
  size_t length = 1;
  for (; first + length < concat.inputs().size(); ++length) {
    const auto next = piece_of(*concat.input(first + length));
    if (!next || !next->shares_axis_with(*run) || next->start != run->end()) break;
    run->count += next->count;
  }
  return {run, length};
}

// The value that the operands are cut from, if together they are all of it whatever the size of the axis.
const Value* whole_of(const Node& concat, int64_t axis) {
  const Node* first = concat.input(0)->producer();
  if (!first || !first->input(0) || ir::is_wrapped_by_quantization(*first)) return nullptr;
  if (first->is("Split")) {
    return ir::read_axis(*first, 0) == axis && std::ranges::equal(first->outputs(), concat.inputs()) ? first->input(0)
                                                                                                     : nullptr;
  }
  int64_t reached = 0;
  for (const Value* operand : concat.inputs()) {
    const Node* slice = operand->produced_by("Slice");
    const auto ranges = slice && slice->input(0) == first->input(0) ? ir::read_slice(*slice) : std::nullopt;
    if (!ranges || ranges->size() != 1) return nullptr;
    const int64_t end = ranges->front().end;
    // Bounds that count from different ends may cross on a short axis.
    const bool goes_on = reached == 0 || end == INT64_MAX || ((end < 0) == (reached < 0) && end > reached);
    if (!goes_on || ranges->front() != ir::SliceAxis{axis, reached, end, 1}) return nullptr;
    reached = end;
  }
  return reached == INT64_MAX ? first->input(0) : nullptr;
}

// Concat(x[0:2], x[2:5], y)  ->  Concat(x[0:5], y)
Rewrite rejoin_pieces(const Match& match) {
  const Node& node = match.root();
  const auto axis = is_whole(node) ? ir::read_axis(node, 1) : std::nullopt;
  if (!axis) return decline("the axis is unknown");
  if (const Value* whole = whole_of(node, *axis)) return bypass_root(match, whole);
  Patch patch = match.patch();
  Inputs operands;
  for (size_t i = 0; i < node.inputs().size();) {
    const auto [run, length] = run_from(node, i, *axis);
    const auto parts = node.inputs().subspan(i, length);
    const auto is_private = [&](const Value* part) {
      return part->sole_user() == &node && !part->produced_by("Split");
    };
    if (length > 1 && run->count == ir::fixed_size(*run->whole, *axis)) {
      operands.push_back(run->whole);
    } else if (length > 1 && (length == node.inputs().size() || std::any_of(parts.begin(), parts.end(), is_private))) {
      operands.push_back(add_slice(patch, match.opset(), run->whole, {{*axis, run->start, run->end()}}));
    } else {
      operands.insert(operands.end(), parts.begin(), parts.end());
    }
    i += length;
  }
  if (operands.size() == node.inputs().size()) return decline("no two operands are neighbours in one value");
  return with_operands(match, patch, operands);
}

bool has_long_blocks(const Value& value, int64_t axis) {
  int64_t block = 1;
  for (int64_t later = axis + 1; later < value.rank().value_or(0) && block < kShortestGatheredBlock; ++later) {
    block *= std::min(ir::fixed_size(value, later).value_or(1), kShortestGatheredBlock);
  }
  return block >= kShortestGatheredBlock;
}

// Concat(x[4:6], x[0:2])  ->  Gather(x, [4, 5, 0, 1])
Rewrite gather_pieces(const Match& match) {
  const Node& node = match.root();
  const auto first = is_whole(node) ? piece_of(*node.input(0)) : std::nullopt;
  if (!first || first->axis != ir::read_axis(node, 1)) return decline("the operands are no ranges of one value");
  Ints positions;
  for (const Value* operand : node.inputs()) {
    const auto piece = piece_of(*operand);
    if (!piece || !piece->shares_axis_with(*first)) return decline("the operands are no ranges of one value");
    if (operand->sole_user() != &node) return decline("an operand is used elsewhere");
    if (piece->count > kMostGatheredPositions - std::ssize(positions)) return decline("the axis is too long");
    for (int64_t position = piece->start; position < piece->end(); ++position) positions.push_back(position);
  }
  const bool are_short_windows = std::ssize(node.inputs()) >= kFewestWindows && first->count < kShortestGatheredBlock;
  if (!are_short_windows && !has_long_blocks(*first->whole, first->axis))
    return decline("a Gather of such short blocks is slower");
  Patch patch = match.patch();
  return patch.replace(node.output(),
                       patch.add("Gather", {first->whole, patch.ints(positions)}, {{"axis", first->axis}}));
}

// An axis of `part` along which joining puts the elements in the order that stacking them at `new_axis` does.
std::optional<int64_t> axis_like_stacking(const Value& part, int64_t new_axis) {
  if (new_axis < part.rank().value_or(0)) return new_axis;
  return ir::fixed_size(part, new_axis - 1) == 1 ? std::optional(new_axis - 1) : std::nullopt;
}

// Concat(Unsqueeze(a), Unsqueeze(b))  ->  Reshape(Concat(a, b))
Rewrite unsqueeze_once(const Match& match) {
  const Node& node = match.root();
  if (node.inputs().size() > kMostPieces) return decline("it has too many operands");
  const auto axis = is_whole(node) && node.inputs().size() > 1 ? ir::read_axis(node, 1) : std::nullopt;
  if (!axis || !node.output()->shape()) return decline("a shape is unknown");
  Inputs parts;
  for (const Value* operand : node.inputs()) {
    const Node* view = operand->produced_by("Unsqueeze");
    if (!view || !view->input(0) || operand->sole_user() != &node || ir::read_unit_axes(*view) != Ints{*axis}) {
      return decline("it is no stack of unshared operands");
    }
    parts.push_back(view->input(0));
  }
  const bool is_one_value = std::count(node.inputs().begin(), node.inputs().end(), node.input(0)) == std::ssize(parts);
  const auto old_axis = axis_like_stacking(*parts[0], *axis);
  if (!old_axis || is_one_value) return decline("joining first would save nothing, or mix the elements");
  Patch patch = match.patch();
  const Value* joined = patch.add("Concat", parts, {{"axis", *old_axis}});
  const auto view =
      joined->shape() ? plan_view(*joined->shape(), *node.output()->shape(), match.opset()) : std::nullopt;
  if (!view) return decline("no single node gives this shape at every size");
  return patch.replace(node.output(), add_view(patch, joined, *view));
}

}  // namespace

void add_concat_rules(Rules& rules) {
  rules.push_back({.name = "chain/concats",
                   .summary = "Merges nested Concats on one axis",
                   .patterns = {"Concat(...)"},
                   .rewrite = flatten_nested});
  rules.push_back({.name = "chain/concat-of-slices",
                   .summary = "Joins neighbouring ranges of a value without cutting them apart first",
                   .patterns = {"Concat(...)"},
                   .rewrite = rejoin_pieces});
  rules.push_back({.name = "chain/stack",
                   .summary = "Stacks with one Reshape after the Concat, in place of an Unsqueeze for each operand",
                   .phase = Phase::Fuse,
                   .patterns = {"Concat(...)"},
                   .rewrite = unsqueeze_once});
  rules.push_back(
      {.name = "chain/roll",
       .summary = "Turns a Concat that reorders ranges of one value, such as a roll or sliding windows, into a Gather",
       .phase = Phase::Fuse,
       .patterns = {"Concat(...)"},
       .rewrite = gather_pieces});
}

}  // namespace onnxvet::passes::chain
