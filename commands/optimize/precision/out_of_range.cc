#include "commands/optimize/precision/out_of_range.h"

#include <algorithm>
#include <set>

namespace onnxvet::commands {
namespace {

// Half the largest float16, since other inputs give other values.
constexpr double kLargest = 32752;
// It runs out of digits below its smallest normal number.
constexpr double kSmallest = 6.1e-5;

double magnitude(const validate::Extremes& extremes) { return std::max({0.0, -extremes.low, extremes.high}); }

}  // namespace

OutOfRange find_out_of_range(const ir::Model& model, const passes::half::Plan& plan,
                             const std::unordered_map<std::string, validate::Extremes>& extremes) {
  OutOfRange found;
  std::set<std::string> nodes;
  const auto keep = [&](const ir::Node* node) {
    if (node && plan.is_half(*node)) nodes.insert(passes::half::keep_name(*node));
  };
  const auto look_at = [&](const ir::Value* value) {
    if (!value || !extremes.contains(value->name)) return;
    const validate::Extremes& ends = extremes.at(value->name);
    const double largest = magnitude(ends);
    const ir::Node* producer = value->producer();
    // The CUDA provider holds the sum of a mean in float16.
    if (producer && producer->is("ReduceMean") &&
        largest * passes::half::reduced_count(*producer).value_or(1) > kLargest)
      keep(producer);
    const bool is_tiny = largest > 0 && largest < kSmallest;
    if (largest <= kLargest && !is_tiny) return;
    const bool may_be_masked = !is_tiny && ends.high <= kLargest;
    bool is_needed = value->is_output();
    for (const ir::Use& use : value->uses()) {
      if (may_be_masked && plan.ranges().only_feeds_softmax(use)) continue;
      is_needed = true;
      keep(use.node);
    }
    if (is_needed) keep(producer);
    if (is_needed && plan.is_half_port(*value)) found.ports.push_back(value->name);
  };
  std::ranges::for_each(model.graph->required_inputs(), look_at);
  for (const ir::Node& node : *model.graph) std::ranges::for_each(node.outputs(), look_at);
  found.nodes.assign(nodes.begin(), nodes.end());
  return found;
}

}  // namespace onnxvet::commands
