// A Slice of a Slice, and of a Concat.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "passes/chain/pieces.h"
#include "passes/chain/rules.h"
#include "passes/common/builders.h"

namespace onnxvet::passes::chain {
namespace {

// No axis is as long as this, so a larger index means "to the end", and sums of smaller ones do not overflow.
constexpr int64_t kFar = int64_t{1} << 61;

ir::SliceAxis compose_on_fixed_axis(const ir::SliceAxis& first, const ir::SliceAxis& second, int64_t size) {
  const ir::Positions outer = ir::positions_of(first, size);
  const ir::Positions inner = ir::positions_of(second, outer.count);
  if (inner.count == 0) return {first.axis, 0, 0, 1};
  const int64_t start = outer.start + (inner.start * outer.step);
  const int64_t step = inner.count == 1 ? 1 : outer.step * inner.step;
  const int64_t end = start + ((inner.count - 1) * step) + (step > 0 ? 1 : -1);
  return {first.axis, start, end < 0 ? INT64_MIN : end, step};
}

bool is_near(int64_t index) { return index > -kFar && index < kFar; }

// With 32-bit bounds, their largest means "to the end" too.
bool runs_to_the_end(const ir::SliceAxis& slice) { return slice.end >= kFar || slice.end == INT32_MAX; }

bool reverses(const ir::SliceAxis& slice) {
  return slice.step == -1 && (slice.start == -1 || slice.start >= kFar) &&
         (slice.end <= -kFar || slice.end == INT32_MIN);
}

// Nothing where the result would depend on the size in a way that one Slice cannot say.
std::optional<ir::SliceAxis> compose_on_open_axis(const ir::SliceAxis& first, const ir::SliceAxis& second) {
  if (reverses(first) && reverses(second)) return ir::SliceAxis{first.axis, 0, INT64_MAX, 1};
  if (first.step < 1 || second.step < 1 || first.end <= -kFar || second.end <= -kFar) return std::nullopt;
  if (!is_near(first.start) || !is_near(second.start)) return std::nullopt;
  const bool takes_two_tails = first.step == 1 && runs_to_the_end(first) && runs_to_the_end(second);
  if (takes_two_tails && first.start < 0 && second.start < 0) {
    return ir::SliceAxis{first.axis, std::max(first.start, second.start), INT64_MAX, second.step};
  }
  if (first.start < 0 || second.start < 0) return std::nullopt;
  if (first.step > 1 && std::max({first.step, second.step, second.start}) > INT32_MAX / 2) return std::nullopt;
  ir::SliceAxis both{first.axis, first.start + (second.start * first.step), first.end, first.step * second.step};
  if (runs_to_the_end(second)) return both;
  if (first.step > 1) return std::nullopt;
  if (second.end >= 0 && first.end >= 0) {
    both.end = std::min(first.end, first.start + second.end);
  } else if (second.end < 0 && (first.end < 0 || runs_to_the_end(first))) {
    both.end = std::min<int64_t>(first.end, 0) + second.end;
  } else {
    return std::nullopt;
  }
  return both;
}

// x[2:][1:4]  ->  x[3:6]
Rewrite merge_slices(const Match& match) {
  const Value* x = match.value("x");
  auto slices = ir::read_slice(match.node("inner"));
  const auto later = ir::read_slice(match.root());
  if (!slices || !later) return decline("the bounds are not constant");
  for (const ir::SliceAxis& second : *later) {
    const auto first = std::find_if(slices->begin(), slices->end(),
                                    [&](const ir::SliceAxis& slice) { return slice.axis == second.axis; });
    if (first == slices->end()) {
      slices->push_back(second);
      continue;
    }
    const auto size = ir::fixed_size(*x, second.axis);
    const auto both = size ? compose_on_fixed_axis(*first, second, *size) : compose_on_open_axis(*first, second);
    if (!both) return decline("the bounds depend on a dynamic size");
    *first = *both;
  }
  Patch patch = match.patch();
  return patch.replace(match.root().output(), add_slice(patch, match.opset(), x, *slices));
}

// Concat(a, b)[range within b]  ->  b[the same range]
Rewrite read_from_operand(const Match& match) {
  const Node& concat = match.node("joined");
  const Value* result = match.root().output();
  const bool drops_axis = match.root().is("Gather") && ir::input_rank(match.root(), 1) == 0;
  const auto piece = drops_axis ? gathered_piece(match.root()) : piece_of(*result);
  if (!piece || piece->axis != ir::read_axis(concat, 1)) return decline("it is no range of the joined axis");
  int64_t start = piece->start;
  for (const Value* operand : concat.inputs().first(std::min(concat.inputs().size(), kMostPieces))) {
    const auto size = operand ? ir::fixed_size(*operand, piece->axis) : std::nullopt;
    if (!size || start < 0) break;
    if (drops_axis && start < *size) {
      Patch patch = match.patch();
      const Value* index = patch.constant(ir::Tensor::list({start}).reshaped({}));
      return patch.replace(match.root(), patch.add_like(match.root(), {operand, index}));
    }
    if (start == 0 && piece->count == *size) return bypass_root(match, operand);
    if (start + piece->count <= *size) {
      Patch patch = match.patch();
      return patch.replace(result,
                           add_slice(patch, match.opset(), operand, {{piece->axis, start, start + piece->count}}));
    }
    start -= *size;
  }
  return decline("it spans several operands");
}

// Split(Concat(a, b)) at the same place  ->  a, b
Rewrite undo_concat(const Match& match) {
  const Node& split = match.root();
  const Node& concat = match.node("joined");
  const auto axis = ir::read_axis(split, 0);
  const auto sizes = ir::read_split_sizes(split);
  if (!sizes || axis != ir::read_axis(concat, 1) || sizes->size() != concat.inputs().size())
    return decline("it cuts elsewhere");
  Patch patch = match.patch();
  for (size_t i = 0; i < sizes->size(); ++i) {
    if (!concat.input(i) || ir::fixed_size(*concat.input(i), *axis) != (*sizes)[i]) return decline("it cuts elsewhere");
    if (split.output(i)) patch.replace(split.output(i), concat.input(i));
  }
  return patch;
}

}  // namespace

void add_slice_rules(Rules& rules) {
  rules.push_back({.name = "chain/slices",
                   .summary = "Merges two Slices",
                   .patterns = {"Slice(&inner:Slice(x, ...), ...)"},
                   .rewrite = merge_slices});
  rules.push_back({.name = "chain/slice-of-concat",
                   .summary = "Takes a Slice or a Gather of a Concat from the operand that holds it",
                   .patterns = {"Slice|Gather(&joined:Concat(...), ...)"},
                   .rewrite = read_from_operand});
  rules.push_back({.name = "chain/split-of-concat",
                   .summary = "Removes a Split that undoes a Concat",
                   .patterns = {"Split(&joined:Concat(...), ...)"},
                   .rewrite = undo_concat});
}

}  // namespace onnxvet::passes::chain
