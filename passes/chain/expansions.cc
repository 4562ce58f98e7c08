// An Expand, a Tile or a ConstantOfShape in front of an elementwise operator.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/traits.h"
#include "passes/chain/rules.h"
#include "passes/common/builders.h"

namespace onnxvet::passes::chain {
namespace {

constexpr size_t kMostOperands = 3;

// Whether the operands of `node` broadcast in every direction.
bool broadcasts(const Node& node, int64_t opset) {
  return opset >= 8 && node.inputs().size() <= kMostOperands && ir::is_elementwise(node) && !node.is("Clip");
}

const Node* expansion_of(const Value* value) {
  const Node* node = value ? value->producer() : nullptr;
  if (!node || !node->input(0)) return nullptr;
  if (node->is("Expand")) return node->input(1) ? node : nullptr;
  const auto* element = node->attribute<ir::Tensor>("value");
  return node->is("ConstantOfShape") && (!element || element->count() == 1) ? node : nullptr;
}

// What `expansion` repeats.
const Value* add_seed(Patch& patch, const Node& expansion) {
  if (expansion.is("Expand")) return expansion.input(0);
  const auto* element = expansion.attribute<ir::Tensor>("value");
  return element ? patch.constant(element->reshaped({})) : patch.scalar(ir::DType::Float32, 0);
}

// The size of an axis, counted from the last, if the value is known to have it.
std::optional<ir::Dim> size_from_end(const Value* value, size_t place) {
  const ir::Shape* shape = value ? value->shape() : nullptr;
  if (!shape || place >= shape->size()) return std::nullopt;
  return (*shape)[shape->size() - 1 - place];
}

// Whether other operands stretch the result wherever `expansion`, in front of operand `index`, does.
bool is_stretched_anyway(const Node& node, size_t index, const Node& expansion) {
  if (!expansion.output()->shape()) return false;
  const Value* seed = expansion.is("Expand") ? expansion.input(0) : nullptr;
  for (size_t place = 0; const auto size = size_from_end(expansion.output(), place); ++place) {
    bool is_covered = size_from_end(seed, place) == size;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const auto other = i == index ? std::nullopt : size_from_end(node.input(i), place);
      is_covered |= other && (other == size || size == 1);
    }
    if (!is_covered) return false;
  }
  return true;
}

// Expand(a, shape of b) + b  ->  a + b
Rewrite broadcast_instead(const Match& match) {
  const Node& node = match.root();
  if (!broadcasts(node, match.opset())) return decline("it does not broadcast");
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Node* expansion = expansion_of(node.input(i));
    if (!expansion || !is_stretched_anyway(node, i, *expansion)) continue;
    Patch patch = match.patch();
    return patch.replace(node, patch.add_like(node, inputs_with(node, i, add_seed(patch, *expansion))));
  }
  return decline("no operand is expanded in vain");
}

// Repeating only axes of size 1 is broadcasting, which the reader may then do by itself.
Rewrite expand_instead_of_tile(const Match& match) {
  const Value* x = match.value("x");
  const Value* repeats = match.value("repeats");
  const auto& counts = repeats->facts.elements;
  if (!counts || !x->shape() || counts->size() != x->shape()->size()) return decline("the repeats are unknown");
  for (size_t axis = 0; axis < counts->size(); ++axis) {
    if ((*counts)[axis] != 1 && (*x->shape())[axis] != 1) return decline("it repeats an axis that is longer than 1");
  }
  const Node* reader = match.root().output()->sole_user();
  if (!reader || reader->inputs().size() < 2 || !broadcasts(*reader, match.opset()))
    return decline("its reader does not broadcast");
  if (!ir::is_numeric(x->dtype()) || x->dtype() == ir::DType::BFloat16)
    return decline("runtimes may lack an Expand of this type");
  Patch patch = match.patch();
  return patch.replace(match.root().output(), patch.add("Expand", {x, repeats}));
}

// ConstantOfShape(shape, 1) * 3  ->  Expand(1 * 3, shape)
// The operator then works on constants alone, and folds.
Rewrite expand_afterward(const Match& match) {
  const Node& node = match.root();
  const Node* expansion = expansion_of(match.value("filled"));
  if (!expansion || !broadcasts(node, match.opset())) return decline("it does not broadcast");
  const auto is_scalar = [](const Value* input) {
    return input && input->constant() && input->constant()->count() == 1;
  };
  const bool folds = std::all_of(node.inputs().begin(), node.inputs().end(),
                                 [&](const Value* input) { return input == expansion->output() || is_scalar(input); });
  if (!folds || (expansion->is("Expand") && !is_scalar(expansion->input(0))))
    return decline("not everything is one number");
  const ir::DType type = node.output()->dtype();
  if (!ir::is_numeric(type) || type == ir::DType::BFloat16) return decline("runtimes may lack an Expand of this type");
  Patch patch = match.patch();
  Inputs inputs(node.inputs().begin(), node.inputs().end());
  std::replace(inputs.begin(), inputs.end(), match.value("filled"), add_seed(patch, *expansion));
  const Value* dims = expansion->input(expansion->is("Expand") ? 1 : 0);
  return patch.replace(node.output(), patch.add("Expand", {patch.add_like(node, inputs).output(), dims}));
}

// The number that every element has, if the value is only taken from a constant of that one number.
std::optional<double> one_number_in(const Value* value) {
  constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps && value; ++step) {
    if (const ir::Tensor* tensor = value->constant()) return tensor->uniform_value();
    const Node* node = value->producer();
    if (!node || !(ir::has_trait(*node, ir::Trait::View) || ir::is_any(*node, "Expand|Gather|GatherElements|Slice")))
      break;
    value = node->input(0);
  }
  return std::nullopt;
}

// x + Gather(table, zeros)  ->  x + table[0]
// A BERT that is exported without token types makes such zeros.
Rewrite add_the_one_row(const Match& match) {
  const ir::Tensor& table = match.tensor("table");
  if (match.value("indices")->constant()) return decline("the lookup is a constant");
  const auto index = one_number_in(match.value("indices"));
  if (!index || ir::read_axis(match.node("lookup"), 0) != 0 || match.opset() < 7) return decline("the rows may differ");
  if (table.rank() != 2 || *index < 0 || *index >= static_cast<double>(table.dims()[0]))
    return decline("it is no row of a matrix");
  const Value* x = match.value("x");
  if (!x->shape() || x->facts.shape != match.root().output()->facts.shape) return decline("the rows may widen the sum");
  Patch patch = match.patch();
  const Value* row = patch.add("Gather", {match.value("table"), patch.scalar(ir::DType::Int64, *index)});
  return patch.replace(match.root().output(), patch.add("Add", {x, row}));
}

}  // namespace

void add_expansion_rules(Rules& rules) {
  rules.push_back({.name = "chain/one-row",
                   .summary = "Adds one row of a table, where a Gather takes that row everywhere",
                   .patterns = {"Add(x, lookup:Gather(#table, indices))"},
                   .rewrite = add_the_one_row});
  rules.push_back({.name = "chain/tile",
                   .summary = "Turns a Tile of axes of size 1 into an Expand, before an operator that broadcasts",
                   .patterns = {"Tile(x, repeats)"},
                   .rewrite = expand_instead_of_tile});
  rules.push_back(
      {.name = "chain/expand",
       .summary = "Skips an Expand or a ConstantOfShape before an operator that broadcasts anyway",
       .patterns = {"Add|Sub|Mul|Div|Pow|Min|Max|And|Or|Xor|Equal|Less|Greater|LessOrEqual|GreaterOrEqual|Where(...)"},
       .rewrite = broadcast_instead});
  rules.push_back(
      {.name = "chain/fill",
       .summary = "Computes with the one number of a filled tensor, and fills afterward",
       .phase = Phase::Fuse,
       .patterns = {"Cast|Neg|Not|Sqrt|Exp|Log|Add|Sub|Mul|Div|Pow(filled:ConstantOfShape|Expand(...), ...)",
                    "Sub|Div(#number, filled:ConstantOfShape|Expand(...))"},
       .rewrite = expand_afterward});
}

}  // namespace onnxvet::passes::chain
