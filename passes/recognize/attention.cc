// Scaled dot-product attention becomes Attention, which then takes over the handling of heads.
#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/attention/block.h"
#include "passes/attention/standard.h"
#include "passes/common/checked.h"
#include "passes/recognize/rules.h"

namespace onnxvet::passes::recognize {
namespace {

using ir::Attention;
using ir::Ints;
using ir::Shape;

// Between [batch, sequence, heads, size] and [batch, heads, sequence, size], either way.
bool swaps_heads(const Node& transpose) { return ir::read_perm(transpose) == Ints{0, 2, 1, 3}; }

// Whether `attention` has no cache, so that the layout of its operands shows nowhere else.
bool is_self_contained(const Node& attention) {
  return attention.inputs().size() <= ir::Attention::kPastKey && attention.outputs().size() == 1;
}

// The `x` of [B,H,1,S,D] -> [B,H,n,S,D] -> [B,H*n,S,D].
const Value* before_repeat(const Value* repeated) {
  const Node* join = repeated->produced_by("Reshape");
  const Node* expand = join && join->input(0) ? join->input(0)->produced_by("Expand") : nullptr;
  if (!expand || ir::input_rank(*expand) != 5 || expand->output()->rank() != 5 || !repeated->shape()) return nullptr;
  const Shape& x = *expand->input(0)->shape();
  const Shape& copies = *expand->output()->shape();
  const bool repeats = x[2] == 1 && copies == Shape{x[0], x[1], copies[2], x[3], x[4]} &&
                       *repeated->shape() == Shape{x[0], x[1] * copies[2], x[3], x[4]};
  return repeats ? expand->input(0) : nullptr;
}

// `lifted` without its third axis. Where the axis came in with the cut into heads, the cut is made without it.
const Value* add_unlifted(Patch& patch, const Value* lifted) {
  const Node* transpose = lifted->produced_by("Transpose");
  if (!transpose || ir::read_perm(*transpose) != Ints{0, 2, 3, 1, 4})
    return patch.add_with_axes("Squeeze", lifted, {2});
  const Value* cut = patch.add_with_axes("Squeeze", transpose->input(0), {3});
  return patch.add("Transpose", {cut}, {{"perm", Ints{0, 2, 1, 3}}});
}

// Attention(q, repeat(k), repeat(v))  ->  Attention(q, k, v)
Rewrite recognize_grouped_queries(const Match& m) {
  const Node& attention = m.root();
  const Value* key = before_repeat(m.value("k"));
  const Value* value = before_repeat(m.value("v"));
  if (!is_self_contained(attention)) return decline("it has a cache or more outputs");
  if (!key || !value || !((*key->shape())[1] == (*value->shape())[1]) || attention.find_attribute("kv_num_heads")) {
    return decline("the heads of key and value are not repeated alike");
  }
  Patch patch = m.patch();
  const Inputs inputs{attention.input(ir::Attention::kQuery), add_unlifted(patch, key), add_unlifted(patch, value),
                      attention.input(ir::Attention::kMask)};
  return patch.replace(attention, patch.add_like(attention, inputs));
}

// An operand [batch, heads, sequence, size] that was cut from `packed`, [batch, sequence, heads * size].
struct Heads {
  const Value* packed;
  int64_t count;
  const Node* rotation;  // a RotaryEmbedding after the cut, or null
};

Checked<Heads> read_heads(const Value* operand) {
  const Node* rotation = operand->produced_by("RotaryEmbedding");
  if (rotation && operand->sole_user() && rotation->input(0)) operand = rotation->input(0);
  const Node* transpose = operand->produced_by("Transpose");
  const Node* cut = transpose && swaps_heads(*transpose) ? transpose->input(0)->produced_by("Reshape") : nullptr;
  if (!cut || ir::input_rank(*cut) != 3 || cut->output()->rank() != 4) return Unfit{"an operand is not cut into heads"};
  const Shape& heads = *cut->output()->shape();
  if (heads[2].number().value_or(0) < 1 || *cut->input(0)->shape() != Shape{heads[0], heads[1], heads[2] * heads[3]}) {
    return Unfit{"an operand is not cut into a fixed number of heads"};
  }
  return Heads{cut->input(0), heads[2].number().value_or(0), rotation};
}

const Value* add_packed(Patch& patch, const Heads& heads) {
  if (!heads.rotation) return heads.packed;
  Inputs inputs(heads.rotation->inputs().begin(), heads.rotation->inputs().end());
  inputs[0] = heads.packed;
  return patch.add_like(*heads.rotation, inputs, {{"num_heads", heads.count}}).output();
}

// Transpose(Attention(heads(q), heads(k), heads(v)))  ->  Reshape(Attention(q, k, v, q_num_heads, kv_num_heads))
Rewrite recognize_packed_heads(const Match& m) {
  const Node& attention = m.node("attention");
  if (!is_self_contained(attention)) return decline("it has a cache or more outputs");
  if (!swaps_heads(m.root())) return decline("the heads are not joined");
  std::vector<Heads> operands;
  for (const char* name : {"q", "k", "v"}) {
    const auto heads = read_heads(m.value(name));
    if (!heads) return heads.declined();
    operands.push_back(*heads);
  }
  const auto size = m.value("v")->rank() == 4 ? m.value("v")->shape()->back().number() : std::nullopt;
  if (size.value_or(0) < 1 || operands[1].count != operands[2].count) return decline("the value's heads are irregular");
  Patch patch = m.patch();
  const Inputs inputs{add_packed(patch, operands[0]), add_packed(patch, operands[1]), add_packed(patch, operands[2]),
                      attention.input(ir::Attention::kMask)};
  const Node& packed =
      patch.add_like(attention, inputs, {{"q_num_heads", operands[0].count}, {"kv_num_heads", operands[1].count}});
  // The Reshape that joins the heads follows, and cancels this one.
  const Value* cut = patch.add("Reshape", {packed.output(), patch.ints({0, 0, operands[0].count, size.value_or(0)})});
  return patch.replace(m.root().output(), cut);
}

}  // namespace

void add_attention_rules(Rules& rules) {
  rules.push_back({.name = "recognize/attention",
                   .summary = "Replace MatMul, scale, mask, Softmax and MatMul by Attention",
                   .phase = Phase::Recognize,
                   .patterns = attention::spelled_out_patterns(),
                   .rewrite = attention::write_standard,
                   .computes = true});
  rules.push_back({.name = "recognize/grouped-queries",
                   .summary = "Let Attention share key and value heads, in place of repeating them",
                   .phase = Phase::Recognize,
                   .patterns = {"Attention(_, k, v, ...)"},
                   .rewrite = recognize_grouped_queries,
                   .computes = true});
  rules.push_back({.name = "recognize/packed-heads",
                   .summary = "Let Attention cut and join its heads, in place of Reshapes and Transposes",
                   .phase = Phase::Recognize,
                   .patterns = {"Transpose(attention:Attention(q, k, v, ...))"},
                   .rewrite = recognize_packed_heads,
                   .computes = true});
}

}  // namespace onnxvet::passes::recognize
