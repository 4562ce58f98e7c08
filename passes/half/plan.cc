#include "passes/half/plan.h"

#include <algorithm>
#include <unordered_map>

#include "passes/half/formulas.h"
#include "passes/half/operators.h"
#include "passes/half/range.h"

namespace onnxvet::passes::half {
namespace {

constexpr int64_t kLargestMinorConstant = 64;

// How many readers want a value in each form. Being a graph output is a wish for float32.
struct Demand {
  int64_t float32 = 0;
  int64_t half = 0;

  int casts(bool produced_in_half) const { return (produced_in_half ? float32 : half) > 0 ? 1 : 0; }
};

Demand demand_for(const ir::Value& value, const Plan& plan) {
  Demand demand{.float32 = value.is_output() ? 1 : 0};
  for (const ir::Use& use : value.uses()) {
    demand.float32 += plan.wish(use) == Wish::Float32 ? 1 : 0;
    demand.half += plan.wish(use) == Wish::Half ? 1 : 0;
  }
  return demand;
}

bool reads_weights(const ir::Node& node) {
  return std::any_of(node.inputs().begin(), node.inputs().end(), [](const ir::Value* input) {
    return is_float32(input) && input->constant() && input->constant()->count() > kLargestMinorConstant;
  });
}

}  // namespace

// Every node that can turns half, apart from those that its range, its part in a formula or the user rules out. Then
// nodes turn back where half would only add Casts.
Plan::Plan(const ir::Model& model, std::span<const std::string> keep_float32) : model_(model) {
  const std::unordered_set<std::string_view> kept_names(keep_float32.begin(), keep_float32.end());
  const auto is_kept = [&](const ir::Value* value) { return is_float32(value) && kept_names.contains(value->name); };
  const NodeSet out_of_range = find_nodes_out_of_range(*model.graph);
  const NodeSet size_arithmetic = find_size_arithmetic(*model.graph);
  const NodeSet formulas = find_wide_formulas(*model.graph);
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    if (!has_half_form(node, model.opset()) || out_of_range.contains(&node) || size_arithmetic.contains(&node) ||
        formulas.contains(&node))
      return;
    if (std::any_of(node.inputs().begin(), node.inputs().end(), is_kept)) return;
    if (std::any_of(node.outputs().begin(), node.outputs().end(), is_kept)) return;
    half_nodes_.insert(&node);
  });
  spare_casts();
  choose_sources();
}

Wish Plan::wish(const ir::Use& use) const {
  if (reads_any_type(*use.node)) return Wish::Either;
  const bool half = half_nodes_.contains(use.node) && input_turns_half(*use.node, use.index, model_.opset());
  return half ? Wish::Half : Wish::Float32;
}

bool Plan::is_produced_in_half(const ir::Value& value) const {
  return half_nodes_.contains(value.producer()) && output_turns_half(*value.producer(), value.index(), model_.opset());
}

// A source gives half only if nobody wants more.
void Plan::choose_sources() {
  std::erase_if(half_nodes_, [&](const ir::Node* node) {
    if (!is_source(*node)) return false;
    const Demand demand = demand_for(*node->output(), *this);
    return demand.float32 > 0 || demand.half == 0;
  });
}

// An exact node stays in float32 where that takes no more Casts. Going in order, this moves a Cast down a chain of
// such nodes until it meets the Cast back, and both go.
void Plan::spare_casts() {
  std::unordered_map<const ir::Value*, Demand> demands;
  const auto demand = [&](const ir::Value* value) -> Demand& {
    const auto found = demands.find(value);
    return found != demands.end() ? found->second : demands[value] = demand_for(*value, *this);
  };
  ir::for_each_node(*model_.graph, [&](ir::Node& node) {
    if (!half_nodes_.contains(&node) || !is_exact(node) || reads_weights(node)) return;
    std::unordered_map<const ir::Value*, Demand> changed;
    for (uint32_t i = 0; i < node.inputs().size(); ++i) {
      if (wish({&node, i}) != Wish::Half || node.input(i)->constant()) continue;
      Demand& after = changed.emplace(node.input(i), demand(node.input(i))).first->second;
      --after.half;
      ++after.float32;
    }
    int added_casts = 0;
    bool saves_a_cast = false;
    for (const auto& [input, after] : changed) {
      const int added = after.casts(is_produced_in_half(*input)) - demand(input).casts(is_produced_in_half(*input));
      saves_a_cast = saves_a_cast || added < 0;
      added_casts += added;
    }
    for (const ir::Value* output : node.outputs()) {
      if (output && is_produced_in_half(*output))
        added_casts += demand(output).casts(false) - demand(output).casts(true);
    }
    if (added_casts > 0 || (added_casts == 0 && !saves_a_cast)) return;
    half_nodes_.erase(&node);
    for (const auto& [input, after] : changed) demands[input] = after;
  });
}

}  // namespace onnxvet::passes::half
