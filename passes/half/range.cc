#include "passes/half/range.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/ops/traits.h"
#include "passes/half/operators.h"
#include "passes/half/plan.h"

namespace onnxvet::passes::half {
namespace {

constexpr float kLargestHalf = 65504;
constexpr float kSmallestUseful = 0x1p-17F;  // below it, fewer than 8 bits are left
constexpr int64_t kLongestSizeList = 16;

enum class Magnitude : uint8_t { Fits, Tiny, Huge };

// Small elements beside larger ones do no harm, and infinities stay what they are.
Magnitude magnitude_of(const ir::Tensor& tensor) {
  if (tensor.dtype() != ir::DType::Float32) return Magnitude::Fits;
  float largest = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const float size = std::fabs(tensor.raw<float>(i));
    if (size > largest && size < INFINITY) largest = size;
  }
  if (largest > kLargestHalf) return Magnitude::Huge;
  return largest > 0 && largest < kSmallestUseful ? Magnitude::Tiny : Magnitude::Fits;
}

// What an input of this magnitude makes of the node's results, such as a mask of -3.4e38 or a guard of 1e-12.
Magnitude passed_on(const ir::Node& node, const ir::Value& input, Magnitude magnitude) {
  if (ir::has_trait(node, ir::Trait::MovesData)) return magnitude;
  if (magnitude == Magnitude::Huge) {
    return ir::is_any(node, "Add|Mul|Neg|Sub|Sum") ? Magnitude::Huge : Magnitude::Fits;
  }
  const bool stays = node.is("Sqrt") || (input.constant() && ir::is_any(node, "Add|Clip|Max|Mul"));
  return stays ? Magnitude::Tiny : Magnitude::Fits;
}

bool is_short_list(const ir::Value& value) {
  const std::optional<ir::Ints> dims = value.shape() ? ir::numbers(*value.shape()) : std::nullopt;
  return dims && dims->size() <= 1 && ir::element_count(*dims).value_or(INT64_MAX) <= kLongestSizeList;
}

bool reads_a_size(const ir::Node& node, size_t index) {
  if (node.is("Cast")) return node.output() && ir::is_integer(node.output()->dtype());
  return node.is("Range") || (index > 0 && ir::is_any(node, "Resize|Upsample"));
}

void add_nodes_that_follow_sizes(const ir::Graph& graph, NodeSet& found) {
  ir::for_each_node(graph, [&](const ir::Node& node) {
    const auto follows = [&](const ir::Value* value) { return value && found.contains(value->producer()); };
    const auto is_fixed = [&](const ir::Value* value) { return !value || value->constant() || follows(value); };
    const std::span<ir::Value* const> inputs = node.inputs();
    const bool on_sizes_alone =
        std::any_of(inputs.begin(), inputs.end(), follows) && std::all_of(inputs.begin(), inputs.end(), is_fixed);
    const bool shapes_data =
        node.is("ConstantOfShape") || (ir::has_trait(node, ir::Trait::MovesData) && is_float32(node.input(0)) &&
                                       !follows(node.input(0)) && !node.is("Concat"));
    if (ir::has_trait(node, ir::Trait::ReadsShape) || (on_sizes_alone && !shapes_data)) found.insert(&node);
  });
}

void add_nodes_that_lead_to_sizes(const ir::Graph& graph, NodeSet& found) {
  std::vector<const ir::Value*> pending;
  ir::for_each_node(graph, [&](const ir::Node& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (reads_a_size(node, i)) pending.push_back(node.input(i));
    }
  });
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (!is_float32(value) || !value->producer() || !is_short_list(*value)) continue;
    if (!found.insert(value->producer()).second) continue;
    pending.insert(pending.end(), value->producer()->inputs().begin(), value->producer()->inputs().end());
  }
}

}  // namespace

// One pass in order. A constant that is too large or too small marks its readers, and the mark flows on through the
// operators that keep such a magnitude.
NodeSet find_nodes_out_of_range(const ir::Graph& graph) {
  std::unordered_map<const ir::Value*, Magnitude> magnitudes;
  const auto magnitude = [&](const ir::Value* value) {
    if (!is_float32(value)) return Magnitude::Fits;
    const auto [entry, is_new] = magnitudes.emplace(value, Magnitude::Fits);
    if (is_new && value->initializer()) entry->second = magnitude_of(*value->initializer());
    return entry->second;
  };
  NodeSet found;
  ir::for_each_node(graph, [&](const ir::Node& node) {
    const auto* fill = node.attribute<ir::Tensor>("value");
    Magnitude result = fill ? magnitude_of(*fill) : Magnitude::Fits;
    if (result != Magnitude::Fits || std::fabs(node.float_or("value", 0)) > kLargestHalf) found.insert(&node);
    for (const ir::Value* input : node.inputs()) {
      if (magnitude(input) == Magnitude::Fits) continue;
      found.insert(&node);
      result = std::max(result, passed_on(node, *input, magnitude(input)));
    }
    for (const ir::Value* output : node.outputs()) magnitudes[output] = result;
  });
  return found;
}

NodeSet find_size_arithmetic(const ir::Graph& graph) {
  NodeSet found;
  add_nodes_that_follow_sizes(graph, found);
  add_nodes_that_lead_to_sizes(graph, found);
  return found;
}

}  // namespace onnxvet::passes::half
