#include "passes/half/digits.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <unordered_set>

#include "ir/ops/attention.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "passes/half/operators.h"

namespace onnxvet::passes::half {
namespace {

using ir::Trait;
using Values = std::vector<const ir::Value*>;
using ValueSet = std::unordered_set<const ir::Value*>;

constexpr int64_t kLongestSizeList = 16;
constexpr int kMostCountingSteps = 10;
constexpr int64_t kLeastRankOfScores = 3;
constexpr size_t kMostMaskLevels = 8;
constexpr double kWidthOfLevel = 16;
// Beside it, float16 still holds a score to 1/32.
constexpr double kLargestHarmlessBias = 64;

// The values that `starts` are made from, and they themselves, as far as `enters` lets the walk go.
ValueSet cone_of(Values starts, const std::function<bool(const ir::Value&)>& enters) {
  ValueSet cone;
  while (!starts.empty()) {
    const ir::Value* value = starts.back();
    starts.pop_back();
    if (!value || !enters(*value) || !cone.insert(value).second) continue;
    std::ranges::copy(sources_of(*value), std::back_inserter(starts));
  }
  return cone;
}

void add_producers(const ValueSet& values, Reason reason, NodeReasons& found) {
  for (const ir::Value* value : values) {
    if (value->producer()) found.emplace(value->producer(), reason);
  }
}

void add_nodes_that_follow_sizes(const ir::Graph& graph, NodeReasons& found) {
  ir::for_each_node(graph, [&](const ir::Node& node) {
    const auto follows = [&](const ir::Value* value) { return value && found.contains(value->producer()); };
    const auto is_fixed = [&](const ir::Value* value) { return !value || value->constant() || follows(value); };
    const bool on_sizes_alone =
        std::ranges::any_of(node.inputs(), follows) && std::ranges::all_of(node.inputs(), is_fixed);
    const bool shapes_data =
        ir::is_any(node, "ConstantOfShape|If") || (ir::has_trait(node, Trait::MovesData) && is_float32(node.input(0)) &&
                                                   !follows(node.input(0)) && !node.is("Concat"));
    if (ir::has_trait(node, Trait::ReadsShape) || (on_sizes_alone && !shapes_data)) found.emplace(&node, Reason::Size);
  });
}

bool is_short_list(const ir::Value& value) {
  const std::optional<ir::Ints> dims = value.shape() ? ir::numbers(*value.shape()) : std::nullopt;
  return is_float32(&value) && dims && dims->size() <= 1 &&
         ir::element_count(*dims).value_or(INT64_MAX) <= kLongestSizeList;
}

bool sets_a_size(const ir::Node& node, size_t index) {
  return ir::is_any(node, "ConstantOfShape|Range") ||
         (index == 1 && ir::is_any(node, "Expand|Pad|Reshape|Tile|TopK")) ||
         (index > 0 && ir::is_any(node, "Resize|Slice|Upsample"));
}

// A choice among elements is left to the runs. It changes only at a tie, where a rounded size changes anywhere.
bool is_computed_number(const ir::Value& value) {
  const ir::Node* node = value.producer();
  return node && value.dtype() != ir::DType::Bool && !ir::has_trait(*node, Trait::ReadsShape) &&
         !ir::has_trait(*node, Trait::FindsExtreme) && !ir::is_any(*node, "NonMaxSuppression|NonZero|TopK|Unique");
}

bool is_outer_product(const ir::Node& node) {
  if (!ir::is_any(node, "MatMul|com.microsoft.FusedMatMul")) return node.is("Einsum");
  const auto has_axis_of_one = [](const ir::Value* input) {
    const ir::Shape* shape = input ? input->shape() : nullptr;
    return shape && shape->size() >= 2 && (shape->back() == 1 || (*shape)[shape->size() - 2] == 1);
  };
  return std::ranges::all_of(node.inputs(), has_axis_of_one);
}

// It is an input, or comes from a step that mixes no features.
bool is_plain_step(const ir::Value& value) {
  const ir::Node* node = value.producer();
  return is_float32(&value) && (!node || ir::has_trait(*node, Trait::Elementwise) || is_outer_product(*node) ||
                                ir::has_trait(*node, Trait::MovesData) || ir::is_any(*node, "Cast|CumSum|If|Range"));
}

bool may_grow(const ir::Value* value) {
  return value->producer() ? ir::is_any(*value->producer(), "Cast|CumSum|Range") : !value->initializer();
}

// What is added to the scores, with the scores themselves where they are spelled out. Else null.
const ir::Value* scores_or_bias_of(const ir::Node& node) {
  if (node.is("Softmax")) return node.input(0);
  if (node.is("Attention")) return node.input(ir::Attention::kMask);
  if (ir::is_any(node, "com.microsoft.Attention")) return node.input(ir::ProjectingAttention::kBias);
  if (ir::is_any(node, "com.microsoft.MultiHeadAttention")) return node.input(ir::MultiHeadAttention::kBias);
  return ir::is_any(node, "com.microsoft.GroupQueryAttention") ? node.input(ir::GroupQueryAttention::kBias) : nullptr;
}

// The activations and the normalizations of a layer lie beyond it, and so do sines.
bool is_step_of_a_bias(const ir::Value& value) {
  const ir::Node* node = value.producer();
  return is_float32(&value) && (!node || is_outer_product(*node) || ir::has_trait(*node, Trait::MovesData) ||
                                ir::is_any(*node, "Abs|Add|Cast|CumSum|Div|Max|Min|Mul|Neg|Range|Sub|Where"));
}

// Whether its elements are counted up, and are no mere choice by such a count.
bool counts_positions(const ir::Value& value, int steps = kMostCountingSteps) {
  const ir::Node* node = value.producer();
  if (!node)
    return !value.initializer() && ir::is_integer(value.dtype()) && value.name.find("pos") != std::string::npos;
  if (value.dtype() == ir::DType::Bool || steps == 0) return false;
  if (ir::is_any(*node, "CumSum|Range")) return true;
  const auto counts = [&](const ir::Value* input) { return input && counts_positions(*input, steps - 1); };
  if (ir::is_any(*node, "Abs|Add|Cast|Concat|Max|Min|Mul|Neg|Sub|Where"))
    return std::ranges::any_of(node->inputs(), counts);
  return ir::has_trait(*node, Trait::MovesData) && counts(node->input(0));
}

// A mask has a level or two, also with a learned bias on top, which stays small.
bool is_steep_table(const ir::Tensor& table) {
  std::set<double> levels;
  for (int64_t i = 0; i < table.count() && levels.size() <= kMostMaskLevels; ++i) {
    const double size = std::abs(table.at(i));
    if (size > kLargestHarmlessBias && std::isfinite(size)) levels.insert(std::floor(size / kWidthOfLevel));
  }
  return levels.size() > kMostMaskLevels;
}

bool grows_with_position(const ir::Value* value) {
  if (value->constant()) return is_steep_table(*value->constant());
  return value->producer() && ir::is_any(*value->producer(), "Cast|CumSum|Range") && counts_positions(*value);
}

}  // namespace

NodeReasons find_position_biases(const ir::Graph& graph) {
  NodeReasons found;
  std::unordered_map<const ir::Value*, bool> verdicts;  // the layers share their bias
  const auto grows = [&](const ir::Value* value) {
    if (!verdicts.contains(value)) verdicts[value] = grows_with_position(value);
    return verdicts.at(value);
  };
  ir::for_each_node(graph, [&](const ir::Node& node) {
    const ir::Value* biased = scores_or_bias_of(node);
    if (!biased || biased->rank().value_or(kLeastRankOfScores) < (node.is("Softmax") ? kLeastRankOfScores : 0)) return;
    const ValueSet steps = cone_of({biased}, is_step_of_a_bias);
    if (std::ranges::none_of(steps, grows)) return;
    add_producers(steps, Reason::PositionBias, found);
    found.emplace(&node, Reason::PositionBias);
  });
  return found;
}

NodeReasons find_size_arithmetic(const ir::Graph& graph) {
  NodeReasons found;
  add_nodes_that_follow_sizes(graph, found);
  Values sizes;
  Values truncated;
  ir::for_each_node(graph, [&](const ir::Node& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (sets_a_size(node, i)) sizes.push_back(node.input(i));
    }
    if (node.is("Cast") && node.output() && ir::is_integer(node.output()->dtype())) truncated.push_back(node.input(0));
  });
  add_producers(cone_of(sizes, is_computed_number), Reason::Size, found);
  add_producers(cone_of(truncated, is_short_list), Reason::Size, found);
  return found;
}

NodeReasons find_angles_and_coordinates(const ir::Graph& graph) {
  NodeReasons found;
  ir::for_each_node(graph, [&](const ir::Node& node) {
    if (node.is("GridSample")) add_producers(cone_of({node.input(1)}, is_plain_step), Reason::Counts, found);
    if (!ir::is_any(node, "Cos|Sin|Tan")) return;
    // The sine of a layer's features, as in a Snake activation, is left to the runs.
    const ValueSet angle = cone_of({node.output()}, is_plain_step);
    if (std::ranges::any_of(angle, may_grow)) add_producers(angle, Reason::Angle, found);
  });
  return found;
}

}  // namespace onnxvet::passes::half
