// Spelled out in float32, a mask of -3.4e38 swallows the scores, and one of minus infinity leaves NaN for a guard to
// remove. A kernel in half precision can do neither, and on the GPU each kernel has its own idea of a row that hides
// everything. So each row's maximum is taken off the mask, which changes no Softmax and leaves every query a key:
//
//   a swallowed row   the query is zeroed, so that its scores are equal
//   a vanished row    the result is zeroed
#include "passes/attention/bias.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/ops/axes.h"
#include "ir/ops/masks.h"
#include "ir/ops/operands.h"
#include "ir/symbolic/algebra.h"
#include "passes/attention/levels.h"
#include "passes/attention/sizes.h"
#include "passes/common/builders.h"
#include "passes/common/scalars.h"
#include "target/spec.h"

namespace onnxvet::passes::attention {
namespace {

using ir::DType;
using ir::Ints;
using ir::Shape;

// Further down, a kernel's running maximum would lose its digits.
constexpr double kLowestFloat32Bias = -0x1p20;

// A value that broadcasts to `frame` as one that broadcasts to [batch, heads, queries, keys].
const Value* add_in_heads(Patch& patch, const Block& block, const Value* value, const Shape& frame) {
  const int64_t rank = value->rank().value_or(0);
  const int64_t heads = block.query.heads;
  const Shape& shape = *value->shape();
  const bool is_shared = rank <= 2 || (rank == 3 && shape[0] == 1);
  if (is_shared || frame.size() == 4) {
    return rank == 4 ? value : patch.add_with_axes("Unsqueeze", value, ir::first_numbers(4 - rank));
  }
  if (frame.size() == 3 && heads == 1) return patch.add_with_axes("Unsqueeze", value, {1});
  // The frame has batch and heads in other axes, such as windows. All but the first are numbers.
  Ints inner = ir::numbers({frame.begin() + 1, frame.end() - 2}).value_or(Ints());
  const Value* joined = patch.add("Mul", {add_size(patch, add_by_head(patch, block.query), 0), patch.ints({heads})});
  const Value* first = patch.add("Div", {joined, patch.ints({ir::element_count(inner).value_or(1)})});
  inner.insert(inner.end(), {1, 1});
  const Value* all = patch.add("Expand", {value, add_shape(patch, {first, patch.ints(inner)})});
  const Inputs target{patch.ints({-1, heads}), add_size(patch, value, rank - 2), add_size(patch, value, rank - 1)};
  return patch.add("Reshape", {all, add_shape(patch, target)});
}

// Null for no terms.
const Value* add_sum(Patch& patch, const Block& block, const std::vector<Term>& terms) {
  const auto is_wide = [](const Term& term) {
    return term.fill ? std::isfinite(*term.fill) && *term.fill < -65504 : term.value->dtype() == DType::Float32;
  };
  const DType type = std::ranges::any_of(terms, is_wide) ? DType::Float32 : block.query.value->dtype();
  const Value* sum = nullptr;
  for (const Term& term : terms) {
    const Value* value = add_in_heads(patch, block, term.value, term.frame);
    if (term.fill) {
      const Value* fill = patch.scalar(type, *term.fill);
      const Value* kept = sum ? sum : patch.scalar(type, 0);
      sum = patch.add("Where", {value, term.fills_where ? fill : kept, term.fills_where ? kept : fill});
      continue;
    }
    value = add_cast(patch, value, type);
    if (term.factor != 1) value = patch.add("Mul", {value, patch.scalar(type, term.factor)});
    sum = sum ? patch.add("Add", {sum, value}) : value;
  }
  return sum;
}

const Value* add_hiding(Patch& patch, const Block& block, const Mask& mask) {
  const Value* sum = add_sum(patch, block, mask.hiding);
  return block.floor ? patch.add("Max", {sum, patch.scalar(sum->dtype(), *block.floor)}) : sum;
}

// For a mask that is one choice between 0 and a number that hides: where it is 0. Else null.
const Value* add_visible(Patch& patch, const Block& block, const Mask& mask) {
  if (mask.hiding.size() != 1) return nullptr;
  Term term = mask.hiding.front();
  if (const Node* choice = term.fill ? nullptr : term.value->produced_by("Where")) {
    const auto if_true = scalar_beside(choice->input(ir::Where::kIfTrue), term.value);
    const auto if_false = scalar_beside(choice->input(ir::Where::kIfFalse), term.value);
    if (!if_true || !if_false || (*if_true != 0 && *if_false != 0)) return nullptr;
    term = {choice->input(ir::Where::kCondition), term.frame, 1, *if_true + *if_false, *if_true != 0};
  }
  if (!term.fill || !term.value->shape()) return nullptr;
  const Value* condition = add_in_heads(patch, block, term.value, term.frame);
  return term.fills_where ? patch.add("Not", {condition}) : condition;
}

class Leveler {
 public:
  Leveler(const Match& m, Patch& patch, const Block& block, const Mask& mask)
      : patch_(patch),
        block_(block),
        mask_(mask),
        type_(block.query.value->dtype()),
        hidden_(type_ == DType::Float16 || m.context().settings().fp16 ? -65504 : kLowestFloat32Bias) {}

  Bias run() const {
    const Value* visible = add_visible(patch_, block_, mask_);
    return visible ? of_choice(visible) : of_numbers(add_hiding(patch_, block_, mask_));
  }

 private:
  bool zeroes_rows() const { return mask_.blind.may_vanish && block_.zeroes_nan; }
  const Value* number(const Value* like, double value) const { return patch_.scalar(like->dtype(), value); }
  const Value* row_maximum(const Value* x) const { return patch_.add_with_axes("ReduceMax", x, {3}); }

  Bias of_choice(const Value* visible) const {
    if (!mask_.blind.can_occur) {
      return {patch_.add("Where", {visible, patch_.scalar(type_, 0), patch_.scalar(type_, hidden_)})};
    }
    const Value* ones = add_cast(patch_, visible, type_);
    const Value* sees_any = row_maximum(ones);
    return {.bias = patch_.add("Mul", {patch_.add("Sub", {sees_any, ones}), number(ones, hidden_)}),
            .query_gate = mask_.blind.may_level ? sees_any : nullptr,
            .result_gate = zeroes_rows() ? sees_any : nullptr};
  }

  Bias of_numbers(const Value* sum) const {
    Bias result;
    if (mask_.blind.can_occur) {
      const Value* top = row_maximum(sum);
      const auto exceeds = [&](double level) { return patch_.add("Greater", {top, number(sum, level)}); };
      if (mask_.blind.may_level) result.query_gate = add_cast(patch_, exceeds(swallowing_level(sum->dtype())), type_);
      if (zeroes_rows()) result.result_gate = add_cast(patch_, exceeds(-INFINITY), type_);
      if (mask_.blind.may_vanish) {
        const double lowest = sum->dtype() == DType::Float16 ? -65504 : std::numeric_limits<float>::lowest();
        top = patch_.add("Where", {exceeds(-INFINITY), top, number(sum, lowest)});
      }
      sum = patch_.add("Sub", {sum, top});
    }
    // Without a guard, the NaN of a vanished row is the model's own result.
    const bool keeps_infinity = mask_.blind.may_vanish && !block_.zeroes_nan;
    result.bias = add_cast(patch_, keeps_infinity ? sum : patch_.add("Max", {sum, number(sum, hidden_)}), type_);
    return result;
  }

  Patch& patch_;
  const Block& block_;
  const Mask& mask_;
  DType type_;
  double hidden_;
};

// Whether the kernel treats the mask as it stands just as the spelled-out nodes do.
bool can_pass_as_it_is(const Match& m, const Block& block, const Mask& mask) {
  if (mask.blind.may_vanish && !mask.blind.may_level && !block.zeroes_nan) return true;
  const DType type = block.query.value->dtype();
  const auto is_small_fill = [&](const Term& term) { return term.fill && *term.fill > swallowing_level(type); };
  if (m.context().settings().fp16 || type != DType::Float32) return false;
  if (m.target().on_gpu && mask.lowest < kLowestFloat32Bias) return false;
  return !mask.blind.can_occur ||
         !((mask.blind.may_vanish && block.zeroes_nan) || std::ranges::any_of(mask.hiding, is_small_fill));
}

// The gate with just the batch of the queries, so that their shape stays known behind it.
const Value* add_fitted(const Match& m, Patch& patch, const Block& block, const Value* gate) {
  if (!gate || !block.trusts_names || m.opset() < 14) return gate;
  const ir::Dim joint = ir::broadcast(gate->shape()->front(), block.query.batch);
  if (joint == block.query.batch || !agree_by_name(m.context().model(), joint, block.query.batch)) return gate;
  const Value* batch = add_size(patch, add_by_head(patch, block.query), 0);
  const Value* wide = patch.add("Expand", {gate, add_shape(patch, {batch, patch.ints({1, 1, 1})})});
  const Inputs target{batch, add_size(patch, gate, 1), add_size(patch, gate, 2), patch.ints({1})};
  return patch.add("Reshape", {wide, add_shape(patch, target)}, {{"allowzero", int64_t{1}}});
}

}  // namespace

Bias add_bias(const Match& m, Patch& patch, const Block& block, const Mask& mask, bool with_hiding) {
  const DType type = block.query.value->dtype();
  Bias result;
  if (!mask.hiding.empty() && with_hiding && can_pass_as_it_is(m, block, mask)) {
    result.bias = add_cast(patch, add_hiding(patch, block, mask), type);
  } else if (!mask.hiding.empty()) {
    patch.assume("The scores of an attention are far smaller than the number by which its mask hides a key");
    if (with_hiding) result = Leveler(m, patch, block, mask).run();
  }
  if (mask.blind.needs_right_padding) patch.assume(ir::kRightPadded);
  if (const Value* soft = add_sum(patch, block, mask.soft)) {
    soft = add_cast(patch, soft, type);
    if (result.query_gate) soft = patch.add("Mul", {soft, result.query_gate});
    result.bias = result.bias ? patch.add("Add", {result.bias, soft}) : soft;
  }
  result.query_gate = add_fitted(m, patch, block, result.query_gate);
  result.result_gate = add_fitted(m, patch, block, result.result_gate);
  return result;
}

const Value* add_full_bias(const Match& m, Patch& patch, const Value* bias, const Operand& query, const Operand& key) {
  if (!bias) return nullptr;
  const Shape& shape = *bias->shape();
  const bool has_keys =
      shape[3] == key.length || (is_stored(key) && agree_by_name(m.context().model(), shape[3], key.length));
  if (shape[2] == query.length && has_keys) return bias;
  const Value* keys = has_keys ? patch.ints({1}) : add_length(patch, key);
  return patch.add("Expand", {bias, add_shape(patch, {patch.ints({1, 1}), add_length(patch, query), keys})});
}

const Value* add_key_counts(Patch& patch, const Block& block, const Mask& mask, const Value* batch) {
  patch.assume(ir::kRightPadded);
  const Value* visible = add_visible(patch, block, mask);
  if (!visible) {
    const Value* sum = add_hiding(patch, block, mask);
    visible = patch.add("Greater", {sum, patch.scalar(sum->dtype(), kHidden)});
  }
  if (!((*visible->shape())[2] == 1)) visible = patch.add("Gather", {visible, patch.ints({0})}, {{"axis", int64_t{2}}});
  const Value* all = add_shape(patch, {batch, patch.ints({1, 1}), add_length(patch, block.key)});
  const Value* ones = patch.add("Expand", {add_cast(patch, visible, DType::Int32), all});
  return patch.add_with_axes("ReduceSum", ones, {1, 2, 3}, {{"keepdims", int64_t{0}}});
}

const Value* add_gated(Patch& patch, const Value* packed, const Value* gate, int64_t heads) {
  if (!gate) return packed;
  if (ir::fixed_size(*gate, 1) == 1) return patch.add("Mul", {packed, patch.add_with_axes("Squeeze", gate, {1})});
  const int64_t width = ir::fixed_size(*packed, 2).value_or(0);
  const Value* cut = patch.add("Reshape", {packed, patch.ints({0, 0, heads, width / heads})});
  const Value* gated = patch.add("Mul", {cut, patch.add("Transpose", {gate}, {{"perm", kSwapHeads}})});
  return patch.add("Reshape", {gated, patch.ints({0, 0, width})});
}

}  // namespace onnxvet::passes::attention
