// The products in front of a MultiHeadAttention. On an H100, one product inside the operator takes 13 microseconds for
// 32 tokens of BERT-base where three outside take 19, and 123 against 106 for 8,192 tokens.
#include <algorithm>
#include <array>
#include <unordered_set>

#include "ir/ops/attention.h"
#include "ir/ops/axes.h"
#include "ir/ops/traits.h"
#include "passes/attention/columns.h"
#include "passes/attention/rules.h"
#include "passes/common/builders.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"

namespace onnxvet::passes::attention {
namespace {

using ir::Ints;
using ir::MultiHeadAttention;
using ir::ProjectingAttention;
using ir::Tensor;

struct Projections {
  std::vector<Columns> parts;  // query, key and value
  const Node* gate;            // a Mul between the query's product and the attention
};

// Whether the products go once the attention no longer reads them.
bool are_read_only_here(const Projections& found, const Node& fused) {
  std::unordered_set<const Node*> inside = {&fused, found.gate};
  for (const Columns& part : found.parts) inside.insert(part.path.begin(), part.path.end());
  const auto stays_inside = [&](const Value* value) {
    const auto is_inside = [&](const ir::Use& use) { return inside.contains(use.node); };
    return !value || (!value->is_output() && std::ranges::all_of(value->uses(), is_inside));
  };
  return std::ranges::all_of(inside, [&](const Node* node) {
    return !node || node == &fused || std::ranges::all_of(node->outputs(), stays_inside);
  });
}

Checked<Projections> read_projections(const Node& fused) {
  if (fused.inputs().size() > MultiHeadAttention::kPastKey || fused.outputs().size() > 1 ||
      fused.input(MultiHeadAttention::kProjectionBias) || fused.float_or("scale", 0) == 0) {
    return Unfit{"it has a cache or a bias of its own, or names no scale"};
  }
  Projections found{};
  for (const size_t index : {MultiHeadAttention::kQuery, MultiHeadAttention::kKey, MultiHeadAttention::kValue}) {
    const Value* operand = fused.input(index);
    const Node* product = operand->produced_by("Mul");
    if (index == MultiHeadAttention::kQuery && product && !product->constant_input(0) && !product->constant_input(1) &&
        product->input(0)->facts.shape == operand->facts.shape) {
      found.gate = product;
      operand = product->input(0);
    }
    const auto part = trace_columns(operand);
    if (!part) return part.unfit();
    found.parts.push_back(*part);
  }
  if (found.parts[MultiHeadAttention::kValue].factor != 1) return Unfit{"the values are scaled"};
  if (!are_read_only_here(found, fused)) return Unfit{"a product is used elsewhere"};
  return found;
}

bool would_store_twice(const Match& m, const Columns& part) {
  return too_costly_to_copy(*part.dense.weight, m.context());
}

// The input of a product as [batch, length, features]. Null if no single node gives it.
const Value* add_rows(const Match& m, Patch& patch, const Columns& part, const ir::Shape& operand) {
  const ir::Shape wanted = {operand[part.is_length_first ? 1 : 0], operand[part.is_length_first ? 0 : 1],
                            part.dense.inputs};
  const Value* rows = part.input;
  const Node* view = rows->producer();
  if (view && ir::has_trait(*view, ir::Trait::View) && view->input(0)->facts.shape == wanted) rows = view->input(0);
  const auto plan = rows->shape() ? plan_view(*rows->shape(), wanted, m.opset()) : std::nullopt;
  if (!plan) return nullptr;
  rows = add_view(patch, rows, *plan);
  return part.is_length_first ? patch.add("Transpose", {rows}, {{"perm", Ints{1, 0, 2}}}) : rows;
}

float scale_with(const Node& fused, const Projections& found) {
  const double factors = found.parts[MultiHeadAttention::kQuery].factor * found.parts[MultiHeadAttention::kKey].factor;
  return static_cast<float>(fused.float_or("scale", 0) * factors);
}

const Value* add_vector(Patch& patch, const std::vector<double>& terms, ir::DType type) {
  return patch.constant(Tensor::from_doubles(type, {std::ssize(terms)}, terms));
}

Rewrite take_in_projection(const Match& m) {
  const Node& fused = m.root();
  const auto found = read_projections(fused);
  if (!found) return found.declined();
  if (found->gate) return decline("the queries are gated between their product and the attention");
  const Columns& query = found->parts.front();
  const ir::Shape& shape = *fused.input(0)->shape();
  std::vector<Tensor> weights;
  std::vector<double> bias;
  Ints widths;
  for (size_t i = 0; i < found->parts.size(); ++i) {
    const Columns& part = found->parts[i];
    if (part.input != query.input || part.is_length_first != query.is_length_first ||
        !std::equal(shape.begin(), shape.begin() + 2, fused.input(i)->shape()->begin())) {
      return decline("query, key and value are not products of one input");
    }
    if (would_store_twice(m, part)) return decline(kSharedWeight);
    bias.insert(bias.end(), part.bias.begin(), part.bias.end());
    widths.push_back(std::ssize(part.columns));
  }
  Patch patch = m.patch();
  Inputs inputs(ProjectingAttention::kBias + 1);
  inputs[ProjectingAttention::kInput] = add_rows(m, patch, query, shape);
  if (!inputs[ProjectingAttention::kInput]) return decline("no single node gives the input its rows");
  for (const Columns& part : found->parts) weights.push_back(part.weight());
  inputs[ProjectingAttention::kWeight] = patch.constant(concat(weights, 1));
  inputs[ProjectingAttention::kProjectionBias] = add_vector(patch, bias, query.dense.dtype());
  inputs[ProjectingAttention::kKeyMask] = fused.input(MultiHeadAttention::kKeyMask);
  inputs[ProjectingAttention::kBias] = fused.input(MultiHeadAttention::kBias);
  ir::Attributes attributes = fused.attributes;
  std::ranges::find(attributes, "scale", &ir::Attribute::name)->value = scale_with(fused, *found);
  if (widths.front() != widths.back()) attributes.push_back({"qkv_hidden_sizes", widths});
  return patch.replace(fused.output(), patch.add("com.microsoft.Attention", inputs, attributes));
}

// The Add of a bias behind the one product that reads `result`. Else null.
const Node* bias_of_reader(const Value& result) {
  const Node* product = result.sole_user();
  const bool is_dense = product && product->is("MatMul") && product->input(0) == &result && read_dense(*product);
  const Node* add = is_dense ? product->output()->sole_user() : nullptr;
  if (!add || !add->is("Add")) return nullptr;
  const Tensor* bias = add->constant_input(add->input(0) == product->output() ? 1 : 0);
  return bias && bias->dims() == Ints{product->constant_input(1)->dims()[1]} ? add : nullptr;
}

// The kernel reads three products where they lie. The keys' bias adds one number to all scores of a query, which
// changes nothing, and since the weights sum to 1, the values' bias can join that of the next product.
Rewrite separate_projections(const Match& m) {
  const Node& fused = m.root();
  const auto found = read_projections(fused);
  if (!found) return found.declined();
  const Columns& values = found->parts[MultiHeadAttention::kValue];
  const Node* next_bias = values.has_bias() ? bias_of_reader(*fused.output()) : nullptr;
  const auto is_plain = [](const Columns& part) { return !part.was_moved && part.factor == 1; };
  if (std::ranges::all_of(found->parts, is_plain) && !found->parts[MultiHeadAttention::kKey].has_bias() && !next_bias) {
    return decline("the products are as plain as they can be");
  }
  Patch patch = m.patch();
  Inputs inputs(fused.inputs().begin(), fused.inputs().end());
  for (size_t i = 0; i < found->parts.size(); ++i) {
    const Columns& part = found->parts[i];
    const bool is_whole = part.columns == ir::first_numbers(part.dense.outputs) && !part.dense.transposed;
    if (!is_whole && would_store_twice(m, part)) return decline(kSharedWeight);
    const Value* rows = add_rows(m, patch, part, *fused.input(i)->shape());
    if (!rows) return decline("no single node gives the input its rows");
    inputs[i] = patch.add("MatMul", {rows, is_whole ? part.dense.weight : patch.constant(part.weight())});
    const bool keeps_bias = i == MultiHeadAttention::kQuery || (i == MultiHeadAttention::kValue && !next_bias);
    if (keeps_bias && part.has_bias())
      inputs[i] = patch.add("Add", {inputs[i], add_vector(patch, part.bias, part.dense.dtype())});
  }
  if (found->gate) inputs.front() = patch.add("Mul", {inputs.front(), found->gate->input(1)});
  const Value* result = patch.add_like(fused, inputs, {{"scale", scale_with(fused, *found)}}).output();
  if (!next_bias) return patch.replace(fused.output(), result);
  const Node& product = *fused.output()->sole_user();
  const Tensor& bias = *next_bias->constant_input(next_bias->input(0) == product.output() ? 1 : 0);
  const Value* both = add_vector(patch, pushed_through(values.bias, *product.constant_input(1), bias), bias.dtype());
  return patch.replace(next_bias->output(), patch.add("Add", {patch.add("MatMul", {result, product.input(1)}), both}));
}

}  // namespace

void add_projection_rules(Rules& rules) {
  const std::vector<std::string> patterns = {"com.microsoft.MultiHeadAttention(_, _, _, ...)"};
  rules.push_back(ort_rule("attention/projection", "Fuse MultiHeadAttention and the products before it into Attention",
                           Phase::Fuse, patterns, take_in_projection));
  rules.push_back(ort_rule("attention/separate-projections",
                           "Give MultiHeadAttention three plain products, without the biases of keys and values",
                           Phase::Fuse, patterns, separate_projections));
}

}  // namespace onnxvet::passes::attention
