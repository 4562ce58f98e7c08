#include "passes/half/range.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/half/operators.h"

namespace onnxvet::passes::half {
namespace {

constexpr float kSmallestUsefulFloat16 = 0x1p-17F;  // below it, fewer than 8 bits are left
// The sum of this many elements fits float16 while their mean is below 16.
constexpr double kLongestSum = 4096;

bool is_square(const ir::Node* node) {
  if (node && node->is("Mul")) return node->input(0) == node->input(1);
  return node && node->is("Pow") && node->constant_input(1) && node->constant_input(1)->uniform_value() == 2;
}

bool sums_squares(const ir::Node& node) {
  return node.is("ReduceSumSquare") ||
         (ir::is_any(node, "ReduceMean|ReduceSum") && node.input(0) && is_square(node.input(0)->producer()));
}

// A mean counts too: the CUDA provider holds its sum in the type of its result.
bool is_long_sum(const ir::Node& node) {
  return ir::is_any(node, "ReduceL1|ReduceL2|ReduceLogSum|ReduceLogSumExp|ReduceMean|ReduceSum") &&
         reduced_count(node).value_or(INFINITY) > kLongestSum;
}

bool takes_scores(const ir::Node& node) {
  return ir::is_any(node,
                    "Attention|Softmax|com.microsoft.Attention|com.microsoft.BiasSoftmax|"
                    "com.microsoft.GroupQueryAttention|com.microsoft.MultiHeadAttention");
}

// The result is still one number for each row that was summed, and has not spread over the data again.
bool keeps_shape(const ir::Node& node, size_t index) {
  const ir::Shape* before = node.input(index)->shape();
  const ir::Shape* after = node.output() ? node.output()->shape() : nullptr;
  return before && after && *before == *after;
}

}  // namespace

Ranges::Ranges(const ir::Graph& graph, ir::DType type) : type_(type) {
  find_scores(graph);
  follow(graph);
}

bool Ranges::only_feeds_softmax(const ir::Use& use) const {
  const ir::Node& node = *use.node;
  if (takes_scores(node) || ir::has_trait(node, ir::Trait::ReadsShape)) return true;
  const auto is_score = [&](const ir::Value* output) { return !output || scores_.contains(output); };
  return (ir::has_trait(node, ir::Trait::MovesData) || ir::is_any(node, "Add|Max|Min|Sum")) &&
         std::ranges::all_of(node.outputs(), is_score);
}

void Ranges::find_scores(const ir::Graph& graph) {
  for (const ir::Node* node = graph.last(); node; node = node->previous()) {
    for (const ir::Subgraph& body : node->subgraphs()) find_scores(*body.graph);
    for (const ir::Value* value : node->outputs()) {
      if (!is_float32(value) || value->is_output()) continue;
      if (std::ranges::all_of(value->uses(), [&](const ir::Use& use) { return only_feeds_softmax(use); }))
        scores_.insert(value);
    }
  }
}

// One pass in order. What is out of range marks its readers, and the mark flows on through the operators that keep
// such a magnitude.
void Ranges::follow(const ir::Graph& graph) {
  for (const ir::Value* value : graph.initializers()) magnitudes_[value] = measure(*value->initializer());
  for (ir::Node& node : graph) {
    for (const ir::Subgraph& body : node.subgraphs()) follow(*body.graph);
    Magnitude result = made_by(node);
    for (uint32_t i = 0; i < node.inputs().size(); ++i) {
      const Magnitude magnitude = magnitude_of(node.input(i));
      if (magnitude == Magnitude::Fits) continue;
      if (magnitude != Magnitude::Mask || !only_feeds_softmax({&node, i}))
        reasons_.emplace(&node, reason_for(magnitude));
      result = std::max(result, passed_on(node, i, magnitude));
    }
    for (const ir::Value* output : node.outputs()) {
      if (!is_float32(output)) continue;
      Magnitude& magnitude = magnitudes_[output] = result;
      if (!node.is("If")) continue;
      for (const ir::Value* source : sources_of(*output)) magnitude = std::max(magnitude, magnitude_of(source));
      if (magnitude != Magnitude::Fits) reasons_.emplace(&node, reason_for(magnitude));
    }
  }
}

// Whatever the node reads.
Ranges::Magnitude Ranges::made_by(const ir::Node& node) {
  Magnitude made = Magnitude::Fits;
  if (const auto* fill = node.attribute<ir::Tensor>("value")) made = measure(*fill);
  if (std::fabs(node.float_or("value", 0)) > ir::largest_finite(type_)) made = Magnitude::Huge;
  if (type_ == ir::DType::Float16 && sums_squares(node)) {
    if (!node.is("ReduceSumSquare")) reasons_.emplace(node.input(0)->producer(), Reason::Variance);
    made = Magnitude::Variance;
  } else if (type_ == ir::DType::Float16 && is_long_sum(node)) {
    reasons_.emplace(&node, Reason::LongSum);
    if (ir::is_any(node, "ReduceL1|ReduceSum")) made = Magnitude::Sum;
  }
  if (made != Magnitude::Fits) reasons_.emplace(&node, reason_for(made));
  return made;
}

// What an input of this magnitude makes of the node's results, such as a mask of -3.4e38 or a guard of 1e-12.
Ranges::Magnitude Ranges::passed_on(const ir::Node& node, size_t index, Magnitude magnitude) {
  if (ir::has_trait(node, ir::Trait::MovesData) || node.is("Cast")) return magnitude;
  bool stays = false;
  switch (magnitude) {
    case Magnitude::Tiny:
      stays = node.is("Sqrt") || (node.input(index)->constant() && ir::is_any(node, "Add|Clip|Max|Mul"));
      break;
    case Magnitude::Mask:
      if (node.is("Neg") || (node.is("Sub") && index == 1)) return Magnitude::Huge;
      stays = ir::is_any(node, "Add|Max|Min|Mul|Sub|Sum");
      break;
    case Magnitude::Sum:
      stays = ir::is_any(node, "Add|Clip|Max|Sub") && keeps_shape(node, index);
      break;
    case Magnitude::Variance:
      stays =
          (ir::is_any(node, "Add|Clip|Max|Sub") || (ir::is_any(node, "Div|Mul") && node.constant_input(1 - index))) &&
          keeps_shape(node, index);
      break;
    default:
      stays = ir::is_any(node, "Add|Mul|Neg|Sub|Sum");
  }
  return stays ? magnitude : Magnitude::Fits;
}

Reason Ranges::reason_for(Magnitude magnitude) {
  if (magnitude == Magnitude::Sum) return Reason::LongSum;
  if (magnitude == Magnitude::Variance) return Reason::Variance;
  return magnitude == Magnitude::Mask ? Reason::Mask : Reason::Constant;
}

Ranges::Magnitude Ranges::magnitude_of(const ir::Value* value) const {
  const auto found = magnitudes_.find(value);
  return found == magnitudes_.end() ? Magnitude::Fits : found->second;
}

// Small elements beside larger ones do no harm, and infinities stay what they are.
Ranges::Magnitude Ranges::measure(const ir::Tensor& tensor) const {
  if (tensor.dtype() != ir::DType::Float32) return Magnitude::Fits;
  float low = 0;
  float high = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const auto element = tensor.raw<float>(i);
    if (element < low && element > -INFINITY) low = element;
    if (element > high && element < INFINITY) high = element;
  }
  if (high > ir::largest_finite(type_)) return Magnitude::Huge;
  if (-low > ir::largest_finite(type_)) return Magnitude::Mask;
  const float largest = std::max(high, -low);
  const bool is_tiny = type_ == ir::DType::Float16 && largest > 0 && largest < kSmallestUsefulFloat16;
  return is_tiny ? Magnitude::Tiny : Magnitude::Fits;
}

std::optional<double> reduced_count(const ir::Node& node) {
  const std::optional<ir::Reduction> reduction = ir::read_reduce(node);
  if (!reduction || !node.input(0)->shape()) return std::nullopt;
  double count = 1;
  for (const int64_t axis : reduction->axes) {
    const int64_t most = ir::bounds(node.input(0)->shape()->at(axis)).high;
    if (most == INT64_MAX) return std::nullopt;
    count *= static_cast<double>(most);
  }
  return count;
}

}  // namespace onnxvet::passes::half
