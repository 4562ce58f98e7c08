// x * cos + Concat(-second half, first half) * sin  ->  RotaryEmbedding
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/attention/operand.h"
#include "passes/attention/sizes.h"
#include "passes/common/broadcasting.h"
#include "passes/common/builders.h"
#include "passes/common/scalars.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"
#include "passes/recognize/rules.h"

namespace onnxvet::passes::recognize {
namespace {

using ir::Ints;
using ir::Shape;

constexpr int64_t kRotaryOpset = 23;

// Whether `part` is the first (0) or second (1) half of the last axis of `x`, which is [batch, heads, sequence, size].
bool is_half(const Value& part, const Value& x, int64_t which, int64_t half) {
  const Node* node = part.producer();
  if (!node || node->input(0) != &x || part.rank() != 4 || !(part.shape()->back() == half)) return false;
  if (node->is("Split")) {
    return ir::read_axis(*node, 0) == 3 && node->outputs().size() == 2 && part.index() == static_cast<size_t>(which);
  }
  const auto slice = node->is("Slice") ? ir::read_slice(*node) : std::nullopt;
  if (!slice || slice->size() != 1 || slice->front().axis != 3) return false;
  const ir::Positions taken = ir::positions_of(slice->front(), 2 * half);
  return taken.start == which * half && taken.step == 1;
}

// Whether a table holds `size` numbers for each position, the same for all heads. `heads` is their axis in `x`.
bool is_table_for(const Value& table, const Shape& x, size_t heads) {
  if (table.rank().value_or(0) < 2 || table.rank() > 4) return false;
  Shape shape = *table.shape();
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return shape[heads] == 1 && shape[3] == x[3];
}

// A Slice of a stored table to the length of the sequence.
bool cuts_only_rows(const Node& node, int64_t last) {
  const ir::Tensor* listed = node.is("Slice") ? node.constant_input(ir::Slice::kAxes) : nullptr;
  const auto axes = listed ? ir::normalize_axes(listed->ints(), last + 1) : std::nullopt;
  return axes && !ir::contains(*axes, last);
}

// The first half of the table's last axis, if it provably equals the second. Else null.
// It follows the table back to a constant or to Concat(a, a), and rebuilds the steps between on the half.
const Value* add_half(Patch& patch, const Value* table, int64_t half, int depth = 0) {
  constexpr int kDeepest = 8;
  const int64_t last = table->rank().value_or(0) - 1;
  if (last < 0 || !(table->shape()->back() == 2 * half) || depth > kDeepest) return nullptr;
  if (const ir::Tensor* tensor = table->constant()) {
    ir::Tensor first = narrow(*tensor, last, 0, half);
    return first == narrow(*tensor, last, half, half) ? patch.constant(std::move(first)) : nullptr;
  }
  const Node* node = table->producer();
  if (!node || !node->input(0)) return nullptr;
  if (node->is("Concat")) {
    const bool twice =
        node->inputs().size() == 2 && node->input(0) == node->input(1) && ir::read_axis(*node, 0) == last;
    return twice ? node->input(0) : nullptr;
  }
  const bool row_wise = ir::is_any(*node, "Cos|Sin|Cast|Unsqueeze") || cuts_only_rows(*node, last) ||
                        factor_of(*node, node->input(0)) ||
                        (node->is("Gather") && ir::read_axis(*node, 0) == 0 && ir::input_rank(*node) > 1);
  const Value* source = row_wise ? add_half(patch, node->input(0), half, depth + 1) : nullptr;
  if (!source) return nullptr;
  Inputs inputs(node->inputs().begin(), node->inputs().end());
  inputs[0] = source;
  return patch.add_like(*node, inputs).output();
}

// The operators want [batch, sequence, size / 2], and do not broadcast. `x` has its heads at the axis `heads`.
const Value* add_cache(Patch& patch, const Value* table, const Value* x, int64_t heads) {
  const Shape& shape = *x->shape();
  const Value* cache = add_half(patch, table, shape[3].number().value_or(0) / 2);
  if (!cache || cache->rank() != table->rank()) return nullptr;
  if (table->rank() < 4) cache = patch.add_with_axes("Unsqueeze", cache, ir::first_numbers(4 - *table->rank()));
  cache = patch.add_with_axes("Squeeze", cache, {heads});
  if ((*cache->shape())[0] == shape[0] && (*cache->shape())[1] == shape[3 - heads]) return cache;
  const Inputs target{attention::add_size(patch, x, 0), attention::add_size(patch, x, 3 - heads), patch.ints({1})};
  return patch.add("Expand", {cache, attention::add_shape(patch, target)});
}

const Value* add_standard_rotation(Patch& patch, const Value* x, const Value* cos, const Value* sin, int64_t heads) {
  ir::Attributes attributes;
  if (x->rank() == 3) attributes.push_back({"num_heads", heads});
  return patch.add("RotaryEmbedding", {x, cos, sin}, attributes);
}

// ONNX Runtime's operator looks its angles up by position. Each token gets a row of its own, so that no table of fixed
// length limits the text.
const Value* add_ort_rotation(Patch& patch, const Value* x, const Value* cos, const Value* sin, int64_t heads) {
  const Value* batch = attention::add_size(patch, cos, 0);
  const Value* length = attention::add_size(patch, cos, 1);
  const Value* count = patch.add_with_axes("Squeeze", patch.add("Mul", {batch, length}), {0});
  const Value* rows = patch.add("Range", {patch.scalar(ir::DType::Int64, 0), count, patch.scalar(ir::DType::Int64, 1)});
  const Value* positions = patch.add("Reshape", {rows, attention::add_shape(patch, {batch, length})});
  const auto flat = [&](const Value* table) { return patch.add("Flatten", {table}, {{"axis", int64_t{2}}}); };
  return patch.add("com.microsoft.RotaryEmbedding", {x, positions, flat(cos), flat(sin)}, {{"num_heads", heads}});
}

using AddRotation = const Value* (*)(Patch&, const Value*, const Value*, const Value*, int64_t);

Rewrite replace_rotation(const Match& m, AddRotation add_rotation) {
  const Value* x = m.value("x");
  if (!is_single_or_half(*x)) return decline(kNotSingleOrHalf);
  if (x->produced_by("DequantizeLinear")) return decline(kQuantized);
  const int64_t size = x->rank() == 4 ? x->shape()->back().number().value_or(0) : 0;
  const int64_t half = size / 2;
  if (half < 1 || size % 2 != 0 || ir::read_axis(m.node("rotated"), 0) != 3 ||
      !is_half(*m.value("first"), *x, 0, half) || !is_half(*m.value("second"), *x, 1, half)) {
    return decline("it does not swap the halves of each head");
  }
  const auto has_heads_at = [&](int64_t axis) {
    return ir::fixed_size(*x, axis).value_or(0) > 0 && is_table_for(*m.value("cos"), *x->shape(), axis) &&
           is_table_for(*m.value("sin"), *x->shape(), axis);
  };
  const int64_t head_axis = has_heads_at(1) ? 1 : 2;
  if (!has_heads_at(head_axis)) return decline("the tables do not hold one row for each position");
  Patch patch = m.patch();
  const Value* result = m.root().output();
  if (!same_shape(*x, *result)) {
    for (const Value* table : {m.value("cos"), m.value("sin")}) {
      if (!broadcasts_into(*table, *x)) x = patch.add("Expand", {x, patch.add("Shape", {table})});
    }
  }
  if (x->rank() != 4) return decline("the tables do not fit the input");
  const Value* cos = add_cache(patch, m.value("cos"), x, head_axis);
  const Value* sin = add_cache(patch, m.value("sin"), x, head_axis);
  if (!cos || !sin) return decline("the two halves of a table may differ");
  const int64_t heads = ir::fixed_size(*x, head_axis).value_or(0);
  if (head_axis == 1 && !x->produced_by("Transpose"))
    return patch.replace(result, add_rotation(patch, x, cos, sin, heads));
  // Rotated before the cut into heads, it lets the moves around an attention cancel.
  const auto swapped = [&](const Value* value) {
    return head_axis == 1 ? patch.add("Transpose", {value}, {{"perm", attention::kSwapHeads}}) : value;
  };
  const Value* packed = patch.add("Reshape", {swapped(x), patch.ints({0, 0, heads * size})});
  const Value* rotated = add_rotation(patch, packed, cos, sin, heads);
  return patch.replace(result, swapped(patch.add("Reshape", {rotated, patch.ints({0, 0, heads, size})})));
}

Rewrite recognize_rotary(const Match& m) {
  if (m.opset() < kRotaryOpset) return decline("RotaryEmbedding needs opset 23");
  return replace_rotation(m, add_standard_rotation);
}

Rewrite recognize_ort_rotary(const Match& m) {
  return m.opset() < 11 ? decline("it needs opset 11") : replace_rotation(m, add_ort_rotation);
}

// Transpose(RotaryEmbedding(Transpose(x))), where the two only swap heads and sequence.
Rewrite rotate_before_cut(const Match& m) {
  const Node& rotation = m.node("rotation");
  const Value* x = m.value("x");
  const Ints& swap = attention::kSwapHeads;
  if (ir::read_perm(m.root()) != swap || ir::read_perm(m.node("cut")) != swap) return decline("it moves other axes");
  const auto heads = attention::read_operand(x, swap);
  if (!heads) return decline("the heads are not of fixed number and size");
  Patch patch = m.patch();
  const Value* packed = patch.add("Reshape", {x, patch.ints({0, 0, heads->heads * heads->size})});
  const Node& rotated = patch.add_like(rotation, inputs_with(rotation, 0, packed), {{"num_heads", heads->heads}});
  return patch.replace(m.root().output(),
                       patch.add("Reshape", {rotated.output(), patch.ints({0, 0, heads->heads, heads->size})}));
}

// Where the formula stays, the table can take the sign. It serves every layer, so that happens once.
Rewrite negate_table(const Match& m) {
  constexpr int64_t kLargestHead = 1024;
  const Node& rotated = m.node("rotated");
  const Value* table = m.value("sin");
  const int64_t last = rotated.output()->rank().value_or(0) - 1;
  if (last < 0 || ir::read_axis(rotated, 1) != last) return decline("it does not join along the last axis");
  if (!is_single_or_half(*table)) return decline(kNotSingleOrHalf);
  if (reads_dequantized(m.node("negated")) || reads_dequantized(m.root())) return decline(kQuantized);
  const int64_t negated = ir::fixed_size(*m.value("second"), last).value_or(0);
  const int64_t size = ir::fixed_size(*rotated.output(), last).value_or(0);
  if (negated < 1 || size < negated || size > kLargestHead) return decline("the heads are not of a small fixed size");
  if (table->uses().size() < 2 || table == rotated.output()) return decline("the table has no other reader");
  std::vector<double> signs(static_cast<size_t>(size), 1);
  std::fill_n(signs.begin(), negated, -1);
  Patch patch = m.patch();
  const Value* swapped = patch.add_like(rotated, {m.value("second"), m.value("first")}).output();
  const Value* factor =
      patch.add("Mul", {table, patch.constant(ir::Tensor::from_doubles(table->dtype(), {size}, signs))});
  return patch.replace(m.root().output(), patch.add("Mul", {swapped, factor}));
}

}  // namespace

void add_rotary_rules(Rules& rules) {
  const std::string formula = "Add(Mul(x, cos), Mul(rotated:Concat(Neg(second), first:Slice|Split(x, ...)), sin))";
  // First, since GroupQueryAttention can take this one in.
  rules.push_back({.name = "recognize/ort-rotary-embedding",
                   .summary = "Replace the rotation of each head's halves by ONNX Runtime's RotaryEmbedding",
                   .phase = Phase::Recognize,
                   .patterns = {formula},
                   .rewrite = recognize_ort_rotary,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain});
  rules.push_back({.name = "recognize/rotary-embedding",
                   .summary = "Replace the rotation of each head's halves by RotaryEmbedding",
                   .phase = Phase::Recognize,
                   .patterns = {formula},
                   .rewrite = recognize_rotary,
                   .computes = true});
  rules.push_back({.name = "recognize/packed-rotary",
                   .summary = "Let RotaryEmbedding cut and join its heads, in place of two Transposes",
                   .phase = Phase::Recognize,
                   .patterns = {"Transpose(rotation:RotaryEmbedding(cut:Transpose(x), ...))"},
                   .rewrite = rotate_before_cut,
                   .computes = true});
  rules.push_back({.name = "recognize/rotary-signs",
                   .summary = "Move the Neg of a spelled-out rotary embedding into the table that all layers share",
                   .phase = Phase::Fuse,
                   .patterns = {"Mul(rotated:Concat(negated:Neg(second), first), sin)"},
                   .rewrite = negate_table,
                   .computes = true});
}

}  // namespace onnxvet::passes::recognize
