#include "passes/half/digits.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "ir/ops/traits.h"
#include "passes/half/operators.h"

namespace onnxvet::passes::half {
namespace {

using ir::Trait;
using Values = std::vector<const ir::Value*>;
using ValueSet = std::unordered_set<const ir::Value*>;

constexpr int64_t kLongestSizeList = 16;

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

}  // namespace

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
