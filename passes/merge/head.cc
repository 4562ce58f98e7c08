// Query, key and value lie side by side in one tensor. One Reshape and one Transpose cut all of them into heads,
// and a Split along the heads tells them apart.
#include <algorithm>

#include "passes/common/builders.h"
#include "passes/common/parameters.h"
#include "passes/common/weights.h"
#include "passes/merge/rules.h"

namespace onnxvet::passes::merge {
namespace {

using ir::Ints;
using ir::Shape;

const Ints& heads_first() {
  static const Ints perm{0, 2, 1, 3};
  return perm;
}

// A value that is [batch, heads, sequence, size] with its axes in the order `perm`.
struct Part {
  const Value* value;
  int64_t heads;
  Ints perm;
};
using Parts = std::vector<Part>;

// `cut` is [batch, sequence, all heads, size].
Rewrite split_heads(const Match& m, Patch& patch, const Value* cut, const Parts& parts) {
  Ints heads;
  for (const Part& part : parts) heads.push_back(part.heads);
  const Value* all = patch.add("Transpose", {cut}, {{"perm", heads_first()}});
  const Node& split = add_split(patch, m.opset(), all, 1, heads);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Value* value = split.output(i);
    if (parts[i].perm != first_numbers(4)) value = patch.add("Transpose", {value}, {{"perm", parts[i].perm}});
    patch.replace(parts[i].value, value);
  }
  return patch;
}

const Node* sole_reader(const Value* value, std::string_view op) {
  const Node* reader = value ? value->sole_user() : nullptr;
  return reader && reader->is(op) && reader->input(0) == value && reader->output() ? reader : nullptr;
}

// Split(x) -> Reshape -> Transpose, for each output.
Rewrite merge_after_split(const Match& m) {
  const Node& split = m.root();
  const Value* x = m.value("x");
  if (x->rank() != 3 || read_axis(split, 0) != 2 || split.outputs().size() < 2)
    return decline("it does not split features");
  if (reads_dequantized(split)) return decline(kQuantized);
  Parts parts;
  int64_t size = 0;
  int64_t total = 0;
  for (const Value* output : split.outputs()) {
    const Node* cut = sole_reader(output, "Reshape");
    const Node* transpose = cut ? sole_reader(cut->output(), "Transpose") : nullptr;
    const auto perm = transpose ? read_perm(*transpose) : std::nullopt;
    if (!perm || cut->output()->rank() != 4 || perm->size() != 4) return decline("a part is not cut into heads");
    const Shape& shape = *cut->output()->shape();
    const auto heads = ir::numbers({shape[2], shape[3]});
    if (!heads || ir::element_count(*heads).value_or(0) < 1 || (size != 0 && heads->back() != size) ||
        !std::equal(shape.begin(), shape.begin() + 2, x->shape()->begin())) {
      return decline("the heads differ in size, batch or sequence");
    }
    size = heads->back();
    total += heads->front();
    Ints rest;
    for (const int64_t axis : *perm) rest.push_back(heads_first()[static_cast<size_t>(axis)]);
    if (rest[0] != 0 || rest[1] != 1) return decline("a part does not put its heads second");
    parts.push_back({transpose->output(), heads->front(), rest});
  }
  Patch patch = m.patch();
  return split_heads(m, patch, patch.add("Reshape", {x, patch.ints({0, 0, total, size})}), parts);
}

// Sets each of `members` to the value that is that index of `stacked`, without the axis.
bool find_members(const Value& stacked, std::vector<const Value*>& members) {
  const auto count = std::ssize(members);
  if (const Node* split = sole_reader(&stacked, "Split")) {
    if (read_axis(*split, 0) != 0 || std::ssize(split->outputs()) != count) return false;
    for (size_t i = 0; i < members.size(); ++i) {
      const Node* squeeze = sole_reader(split->output(i), "Squeeze");
      if (squeeze && read_unit_axes(*squeeze) == Ints{0}) members[i] = squeeze->output();
    }
  } else if (!stacked.is_output() && stacked.uses().size() == members.size()) {
    for (const ir::Use& use : stacked.uses()) {
      const ir::Tensor* index = use.node->is("Gather") ? use.node->constant_input(1) : nullptr;
      if (!index || index->rank() != 0 || !ir::is_integer(index->dtype()) || read_axis(*use.node, 0) != 0 ||
          &use.node->graph() != &stacked.graph()) {
        return false;
      }
      if (const auto at = normalize_axis(index->int_at(0), count))
        members[static_cast<size_t>(*at)] = use.node->output();
    }
  }
  return std::find(members.begin(), members.end(), nullptr) == members.end();
}

// Reshape to [batch, sequence, 3, heads, size] -> Transpose the 3 to the front -> take each of them.
Rewrite merge_after_stack(const Match& m) {
  constexpr int64_t kMostMembers = 8;
  const Value* x = m.value("x");
  const Value* cut = m.value("cut");
  if (read_perm(m.root()) != Ints{2, 0, 3, 1, 4} || cut->rank() != 5) return decline("it does not stack heads");
  if (reads_dequantized(m.node("cut"))) return decline(kQuantized);
  const Shape& shape = *cut->shape();
  const auto inner = ir::numbers({shape[2], shape[3], shape[4]});
  if (!inner || ir::element_count(*inner).value_or(0) < 1 || inner->front() > kMostMembers) {
    return decline("the heads are not of fixed number and size");
  }
  std::vector<const Value*> members(static_cast<size_t>(inner->front()));
  if (members.size() < 2 || !find_members(*m.root().output(), members))
    return decline("the stack is not just taken apart");

  Ints target{0, 0, (*inner)[0] * (*inner)[1], (*inner)[2]};
  if (x->rank().value_or(0) < 2 || !std::equal(shape.begin(), shape.begin() + 2, x->shape()->begin())) {
    target[0] = shape[0].number().value_or(-1);
    target[1] = shape[1].number().value_or(-1);
    if (contains(target, 0) || (target[0] < 0 && target[1] < 0)) return decline("batch and sequence are both computed");
  }
  Parts parts;
  for (const Value* member : members) parts.push_back({member, (*inner)[1], first_numbers(4)});
  Patch patch = m.patch();
  return split_heads(m, patch, patch.add("Reshape", {x, patch.ints(target)}), parts);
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
}

}  // namespace onnxvet::passes::merge
