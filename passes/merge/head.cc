// Query, key and value lie side by side in one tensor. One Reshape and one Transpose cut all of them into heads,
// and a Split along the heads tells them apart.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/common/builders.h"
#include "passes/common/weights.h"
#include "passes/merge/rules.h"

namespace onnxvet::passes::merge {
namespace {

using ir::Ints;
using ir::Shape;

// What becomes of a part once it is [batch, heads, sequence, size].
enum class Finish : uint8_t { None, SwapLastAxes, AddGroupAxis };

struct Part {
  const Value* value;
  int64_t heads;
  Finish finish;
};
using Parts = std::vector<Part>;

// The input of `reshape` as [batch, sequence, heads, size], with the batch and sequence that `reshape` gives.
const Value* add_cut(const Match& m, Patch& patch, const Node& reshape, const Value* x, int64_t heads, int64_t size) {
  const Shape& shape = *reshape.output()->shape();
  if (x->rank().value_or(0) >= 2 && std::equal(shape.begin(), shape.begin() + 2, x->shape()->begin())) {
    return patch.add("Reshape", {x, patch.ints({0, 0, heads, size})});
  }
  const Value* leading = add_slice(patch, m.opset(), reshape.input(1), {{.axis = 0, .start = 0, .end = 2}});
  const Value* target = patch.add("Concat", {leading, patch.ints({heads, size})}, {{"axis", int64_t{0}}});
  return patch.add_like(reshape, {x, target}).output();
}

Rewrite split_heads(const Match& m, const Node& reshape, int64_t size, const Parts& parts) {
  Ints heads;
  int64_t total = 0;
  for (const Part& part : parts) total += heads.emplace_back(part.heads);
  Patch patch = m.patch();
  const Value* cut = add_cut(m, patch, reshape, m.value("x"), total, size);
  const Node& split =
      add_split(patch, m.opset(), patch.add("Transpose", {cut}, {{"perm", Ints{0, 2, 1, 3}}}), 1, heads);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Value* value = split.output(i);
    if (parts[i].finish == Finish::SwapLastAxes) value = patch.add("Transpose", {value}, {{"perm", Ints{0, 1, 3, 2}}});
    if (parts[i].finish == Finish::AddGroupAxis) value = patch.add_with_axes("Unsqueeze", value, {2});
    patch.replace(parts[i].value, value);
  }
  return patch;
}

const Node* sole_reader(const Value* value, std::string_view op) {
  const Node* reader = value ? value->sole_user() : nullptr;
  return reader && reader->is(op) && reader->input(0) == value && reader->output() ? reader : nullptr;
}

// Reads Transpose(Reshape(features)).
Checked<Part> read_part(const Value* features) {
  const Node* cut = sole_reader(features, "Reshape");
  const Node* transpose = cut && cut->input(1) ? sole_reader(cut->output(), "Transpose") : nullptr;
  const auto perm = transpose ? ir::read_perm(*transpose) : std::nullopt;
  if (!perm || perm->size() < 4 || cut->output()->rank() != std::ssize(*perm) || features->rank() != 3) {
    return Unfit{"a part is not cut into heads"};
  }
  const Shape& shape = *cut->output()->shape();
  const int64_t heads = shape[2].number().value_or(0);
  if (heads < 1 || shape.back().number().value_or(0) < 1 || !(features->shape()->back() == shape[2] * shape.back())) {
    return Unfit{"a part's features are not cut into fixed heads"};
  }
  if (*perm == Ints{0, 2, 1, 3}) return Part{transpose->output(), heads, Finish::None};
  if (*perm == Ints{0, 2, 3, 1}) return Part{transpose->output(), heads, Finish::SwapLastAxes};
  if (*perm == Ints{0, 2, 3, 1, 4} && shape[3] == 1) return Part{transpose->output(), heads, Finish::AddGroupAxis};
  return Unfit{"a part does not put its heads second"};
}

// Split(x) -> Reshape -> Transpose, for each output.
Rewrite merge_after_split(const Match& m) {
  const Node& split = m.root();
  if (ir::input_rank(split) != 3 || ir::read_axis(split, 0) != 2 || split.outputs().size() < 2) {
    return decline("it does not split features");
  }
  if (reads_dequantized(split)) return decline(kQuantized);
  Parts parts;
  for (const Value* output : split.outputs()) {
    const auto part = read_part(output);
    if (!part) return part.declined();
    parts.push_back(*part);
  }
  const Node& first = *split.output()->sole_user();
  const Shape& model = *first.output()->shape();
  for (const Value* output : split.outputs()) {
    const Shape& shape = *output->sole_user()->output()->shape();
    if (!(shape.back() == model.back()) || !std::equal(shape.begin(), shape.begin() + 2, model.begin())) {
      return decline("the heads differ in size, batch or sequence");
    }
  }
  return split_heads(m, first, model.back().number().value_or(0), parts);
}

// Reads Squeeze(member), with or without a Transpose of the last two axes before it.
Part read_member(const Value* member, int64_t heads) {
  const Node* transpose = sole_reader(member, "Transpose");
  const bool swaps = transpose && ir::read_perm(*transpose) == Ints{0, 1, 2, 4, 3};
  const Node* squeeze = sole_reader(swaps ? transpose->output() : member, "Squeeze");
  const bool drops_axis = squeeze && ir::read_unit_axes(*squeeze) == Ints{0};
  return {drops_axis ? squeeze->output() : nullptr, heads, swaps ? Finish::SwapLastAxes : Finish::None};
}

// The values that are each index of the first axis of `stack`. A missing one is null.
Parts read_members(const Value& stack, int64_t count, int64_t heads) {
  Parts parts(static_cast<size_t>(count));
  if (const Node* split = sole_reader(&stack, "Split")) {
    if (ir::read_axis(*split, 0) != 0 || std::ssize(split->outputs()) != count) return parts;
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = read_member(split->output(i), heads);
  } else if (!stack.is_output() && stack.uses().size() == parts.size()) {
    for (const ir::Use& use : stack.uses()) {
      const Node& gather = *use.node;
      const ir::Tensor* index = gather.is("Gather") ? gather.constant_input(1) : nullptr;
      const bool picks = index && index->rank() == 0 && ir::is_integer(index->dtype()) && ir::read_axis(gather, 0) == 0;
      const auto at = picks ? ir::normalize_axis(index->int_at(0), count) : std::nullopt;
      if (at && &gather.graph() == &stack.graph())
        parts[static_cast<size_t>(*at)] = {gather.output(), heads, Finish::None};
    }
  }
  return parts;
}

// Reshape to [batch, sequence, 3, heads, size] -> Transpose the 3 to the front -> take each of them.
Rewrite merge_after_stack(const Match& m) {
  constexpr int64_t kMostMembers = 8;
  const Node& cut = m.node("cut");
  if (ir::read_perm(m.root()) != Ints{2, 0, 3, 1, 4} || cut.output()->rank() != 5)
    return decline("it does not stack heads");
  if (reads_dequantized(cut)) return decline(kQuantized);
  const Shape& shape = *cut.output()->shape();
  const Ints inner = ir::numbers({shape[2], shape[3], shape[4]}).value_or(Ints{0});
  if (ir::element_count(inner).value_or(0) < 1 || inner[0] < 2 || inner[0] > kMostMembers) {
    return decline("the heads are not of fixed number and size");
  }
  const Parts parts = read_members(*m.root().output(), inner[0], inner[1]);
  if (std::any_of(parts.begin(), parts.end(), [](const Part& part) { return part.value == nullptr; })) {
    return decline("the stack is not just taken apart");
  }
  return split_heads(m, cut, inner[2], parts);
}

// The size of a head, if two or more moves bring `member`, [sequence, batch, features], to a product as
// [batch, heads, sequence, size]. The first two axes may be joined, and the last two swapped.
std::optional<int64_t> head_size_at_product(const Value& member) {
  constexpr int kMostMoves = 4;
  const Value* value = &member;
  int moves = 0;
  for (; moves < kMostMoves; ++moves) {
    const Node* move = value->sole_user();
    if (!move || !ir::is_any(*move, "Reshape|Transpose|Unsqueeze|Squeeze") || move->input(0) != value) break;
    if (!(value = move->output())) return std::nullopt;
  }
  const Node* reader = value->sole_user();
  if (moves < 2 || !reader || !ir::is_any(*reader, "MatMul|Attention|Mul") || value->rank().value_or(0) < 3) {
    return std::nullopt;
  }
  const Shape& shape = *value->shape();
  const ir::Dim& sequence = member.shape()->front();
  if (shape[shape.size() - 2] == sequence) return shape.back().number();
  return shape.back() == sequence ? shape[shape.size() - 2].number() : std::nullopt;
}

// PyTorch's MultiheadAttention: Reshape to [sequence, batch, 3, features] -> Transpose the 3 to the front -> take each
// of them -> cut it into heads. A Split along the heads gives the same members, and the moves behind it then shrink.
Rewrite merge_sequence_first(const Match& m) {
  constexpr int64_t kMostMembers = 3;
  const Value* x = m.value("x");
  const Shape* shape = m.value("cut")->shape();
  if (ir::read_perm(m.root()) != Ints{2, 0, 1, 3} || !shape || shape->size() != 4)
    return decline("it does not stack features");
  if (reads_dequantized(m.node("cut"))) return decline(kQuantized);
  const int64_t count = (*shape)[2].number().value_or(0);
  const int64_t features = shape->back().number().value_or(0);
  if (count < 2 || count > kMostMembers || features < 1)
    return decline("the features are not of fixed number and size");
  const Parts parts = read_members(*m.root().output(), count, 0);
  const auto is_whole = [](const Part& part) {
    return part.value && part.value->rank() == 3 && part.finish == Finish::None;
  };
  if (!std::ranges::all_of(parts, is_whole)) return decline("the stack is not just taken apart");
  const int64_t size = head_size_at_product(*parts[0].value).value_or(0);
  const auto has_size = [&](const Part& part) { return head_size_at_product(*part.value) == size; };
  if (size < 1 || features % size != 0 || !std::ranges::all_of(parts, has_size)) {
    return decline("the members are not cut into heads of one size");
  }
  const int64_t heads = features / size;
  // The moves of a batch of one were simplified with the batch in front.
  Shape part = {(*shape)[0], (*shape)[1], heads, size};
  if (part[1] == 1) std::swap(part[0], part[1]);
  Shape all = part;
  all[2] = count * heads;
  const auto cut = x->shape() ? plan_view(*x->shape(), all, m.opset()) : std::nullopt;
  const auto back = plan_view(part, *parts[0].value->shape(), m.opset());
  if (!cut || !back) return decline("no single node gives the heads at every size");
  Patch patch = m.patch();
  const Ints sizes(parts.size(), heads);
  const Node& split = add_split(patch, m.opset(), add_view(patch, x, *cut), 2, sizes);
  for (size_t i = 0; i < parts.size(); ++i) patch.replace(parts[i].value, add_view(patch, split.output(i), *back));
  return patch;
}

}  // namespace

void add_head_rules(Rules& rules) {
  rules.push_back({.name = "merge/split-heads",
                   .summary = "Cut query, key and value into heads once, ahead of their Split",
                   .phase = Phase::Merge,
                   .patterns = {"Split(x, ...)"},
                   .rewrite = merge_after_split,
                   .computes = true});
  rules.push_back({.name = "merge/stacked-heads",
                   .summary = "Take query, key and value from their stack with one Split along the heads",
                   .phase = Phase::Merge,
                   .patterns = {"Transpose(cut:Reshape(x, _))"},
                   .rewrite = merge_after_stack,
                   .computes = true});
  rules.push_back({.name = "merge/sequence-first-heads",
                   .summary = "Cut the query, key and value of PyTorch's MultiheadAttention into heads at once",
                   .phase = Phase::Merge,
                   .patterns = {"Transpose(cut:Reshape(x, _))"},
                   .rewrite = merge_sequence_first,
                   .computes = true});
}

}  // namespace onnxvet::passes::merge
