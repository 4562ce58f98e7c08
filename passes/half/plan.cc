#include "passes/half/plan.h"

#include <algorithm>
#include <ranges>

#include "ir/ops/traits.h"
#include "passes/half/digits.h"
#include "passes/half/formulas.h"
#include "passes/half/kernels.h"
#include "support/text.h"

namespace onnxvet::passes::half {
namespace {

using Names = std::unordered_set<std::string_view>;

// How many readers want a value in each form.
struct Demand {
  int64_t float32 = 0;
  int64_t half = 0;

  void add(Wish wish) {
    float32 += wish == Wish::Float32 ? 1 : 0;
    half += wish == Wish::Half ? 1 : 0;
  }
  int casts(bool produced_in_half) const { return (produced_in_half ? float32 : half) > 0 ? 1 : 0; }
};

Demand demand_for(const ir::Value& value, const Plan& plan) {
  Demand demand;
  for (const ir::Use& use : value.uses()) demand.add(plan.wish(use));
  for (const Exit& exit : plan.exits_of(value)) demand.add(plan.wish(exit));
  return demand;
}

// A transform is no patch that the driver could refuse, so it spares the user's nodes itself.
bool is_named(const ir::Node& node, const Names& values, const std::vector<std::string>& globs) {
  const auto has_name = [&](const ir::Value* output) { return output && values.contains(output->name); };
  const auto names_it = [&](const std::string& glob) {
    return glob_matches(glob, node.name) || glob_matches(glob, node.label());
  };
  return std::ranges::any_of(node.outputs(), has_name) || std::ranges::any_of(globs, names_it);
}

// A rewrite may end in views or Transposes, the last of which bears the name. The user means what computes before them.
Names with_their_computations(const std::vector<std::string>& values, std::span<const ir::Node* const> nodes) {
  Names kept(values.begin(), values.end());
  for (const ir::Node* node : nodes | std::views::reverse) {
    const bool only_moves =
        (node->is("Transpose") || ir::has_trait(*node, ir::Trait::View)) && node->input(0) && node->output();
    const ir::Node* before = only_moves && kept.contains(node->output()->name) ? node->input(0)->producer() : nullptr;
    if (before && before->label() == node->label()) kept.insert(node->input(0)->name);
  }
  return kept;
}

bool needs_all_digits(std::optional<Reason> reason) { return reason == Reason::Angle || reason == Reason::Counts; }

}  // namespace

// Every node that can turns half, apart from those that a reason rules out. Then nodes that round nothing turn back
// where half would only add roundings or Casts.
Plan::Plan(const ir::Model& model, const Settings& settings)
    : model_(model), forms_{model.opset(), settings.half_type}, ranges_(*model.graph, settings.half_type) {
  ir::for_each_node(*model.graph, [&](ir::Node& node) { nodes_.push_back(&node); });
  ir::for_each_graph(*model.graph, [&](ir::Graph& graph) {
    for (size_t i = 0; i < graph.outputs().size(); ++i) exits_[graph.outputs()[i]].push_back({&graph, i});
  });
  choose_nodes(settings);
  if (settings.half_io) choose_ports(settings);
  spare_roundings();
  choose_branch_results();
  spare_casts();
  choose_sources();
  choose_branch_results();
}

std::optional<Reason> Plan::why_float32(const ir::Node& node) const {
  const auto found = reasons_.find(&node);
  return found == reasons_.end() ? std::nullopt : std::optional(found->second);
}

bool Plan::is_produced_in_half(const ir::Value& value) const {
  const ir::Node* node = value.producer();
  if (!node) return is_half_port(value);
  return is_half(*node) && forms_.output_turns(*node, value.index()) && !float32_branch_results_.contains(&value);
}

Wish Plan::wish(const ir::Use& use) const {
  if (reads_any_type(*use.node)) return Wish::Either;
  return is_half(*use.node) && forms_.input_turns(*use.node, use.index) ? Wish::Half : Wish::Float32;
}

Wish Plan::wish(const Exit& exit) const {
  const ir::Node* holder = exit.graph->parent();
  if (!holder) return is_half_port(*exit.graph->outputs()[exit.index]) ? Wish::Half : Wish::Float32;
  return holder->output(exit.index) && is_produced_in_half(*holder->output(exit.index)) ? Wish::Half : Wish::Float32;
}

std::span<const Exit> Plan::exits_of(const ir::Value& value) const {
  return value.is_output() ? exits_.at(&value) : std::span<const Exit>();
}

void Plan::choose_nodes(const Settings& settings) {
  // Of several reasons, the first one stays.
  NodeReasons known = find_angles_and_coordinates(*model_.graph);
  known.merge(find_position_biases(*model_.graph));
  known.merge(find_wide_formulas(*model_.graph, forms_.type));
  known.merge(NodeReasons(ranges_.reasons()));
  known.merge(find_size_arithmetic(*model_.graph));
  const Names kept = with_their_computations(settings.keep_float32, nodes_);
  for (const ir::Node* node : nodes_) {
    if (!works_in_float32(*node)) continue;
    std::optional<Reason> reason = known.contains(node) ? known.at(node) : forms_.why_none(*node);
    if (!reason && is_named(*node, kept, settings.keep_nodes)) reason = Reason::User;
    if (!reason) reason = why_target_refuses(*settings.target, model_, *node, forms_);
    if (reason) {
      reasons_.emplace(node, *reason);
    } else {
      half_nodes_.insert(node);
    }
  }
}

// Not by what the runs choose, so that a cache goes out in the type that it comes in.
void Plan::choose_ports(const Settings& settings) {
  const Names kept(settings.keep_io_type.begin(), settings.keep_io_type.end());
  const auto may_turn = [&](const ir::Value* port) {
    return is_float32(port) && port->declared && !kept.contains(port->name) && ranges_.fits(*port);
  };
  const auto wants_all_digits = [&](const ir::Use& use) {
    const std::optional<Reason> reason = why_float32(*use.node);
    return needs_all_digits(reason) || reason == Reason::Size ||
           (reason == Reason::Variance && forms_.type == ir::DType::BFloat16);
  };
  for (const ir::Value* input : model_.graph->required_inputs()) {
    if (may_turn(input) && !input->is_output() && std::ranges::none_of(input->uses(), wants_all_digits))
      half_ports_.insert(input);
  }
  for (const ir::Value* output : model_.graph->outputs()) {
    if (may_turn(output) && output->producer() && !needs_all_digits(why_float32(*output->producer())))
      half_ports_.insert(output);
  }
}

void Plan::take_back(const ir::Node& node) {
  half_nodes_.erase(&node);
  reasons_.emplace(&node, Reason::FewerCasts);
}

// Data that come in float32 and are wanted so are not rounded on their way through exact nodes.
void Plan::spare_roundings() {
  std::unordered_set<const ir::Node*> unrounded;
  const auto is_rounded = [&](const ir::Value* value) {
    const ir::Node* node = value ? value->producer() : nullptr;
    return value && is_produced_in_half(*value) && !unrounded.contains(node) && !(node && is_source(*node));
  };
  for (const ir::Node* node : nodes_) {
    if (is_half(*node) && is_exact(*node) && std::ranges::none_of(node->inputs(), is_rounded)) unrounded.insert(node);
  }
  const auto is_wanted_in_float32 = [&](const ir::Value* output) {
    if (!output) return false;
    const Demand demand = demand_for(*output, *this);
    return !is_float32(output) || demand.float32 > 0 || demand.half == 0;
  };
  for (const ir::Node* node : std::views::reverse(nodes_)) {
    if (unrounded.contains(node) && std::ranges::any_of(node->outputs(), is_wanted_in_float32)) take_back(*node);
  }
}

// An exact node stays in float32 where that takes no more Casts. Going in order, this moves a Cast down a chain of
// such nodes until it meets the Cast back, and both go.
void Plan::spare_casts() {
  std::unordered_map<const ir::Value*, Demand> demands;
  const auto demand = [&](const ir::Value* value) -> Demand& {
    const auto found = demands.find(value);
    return found != demands.end() ? found->second : demands[value] = demand_for(*value, *this);
  };
  for (ir::Node* node : nodes_) {
    if (!is_half(*node) || !is_exact(*node)) continue;
    std::unordered_map<const ir::Value*, Demand> changed;
    for (uint32_t i = 0; i < node->inputs().size(); ++i) {
      if (wish(ir::Use{node, i}) != Wish::Half || node->input(i)->constant()) continue;
      Demand& after = changed.emplace(node->input(i), demand(node->input(i))).first->second;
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
    for (const ir::Value* output : node->outputs()) {
      if (output && is_produced_in_half(*output))
        added_casts += demand(output).casts(false) - demand(output).casts(true);
    }
    if (added_casts > 0 || (added_casts == 0 && !saves_a_cast)) continue;
    take_back(*node);
    for (const auto& [input, after] : changed) demands[input] = after;
  }
}

// An If gives half only what a branch makes in half. Inner ones come first.
void Plan::choose_branch_results() {
  const auto is_made_in_half = [&](const ir::Value* value) { return value && is_produced_in_half(*value); };
  for (const ir::Node* node : std::views::reverse(nodes_)) {
    if (!node->is("If") || !is_half(*node)) continue;
    for (const ir::Value* output : node->outputs()) {
      if (output && std::ranges::none_of(sources_of(*output), is_made_in_half)) float32_branch_results_.insert(output);
    }
    if (std::ranges::none_of(node->outputs(), is_made_in_half)) take_back(*node);
  }
}

// A source gives half only if nobody wants more.
void Plan::choose_sources() {
  for (const ir::Node* node : nodes_) {
    if (!is_half(*node) || !is_source(*node)) continue;
    const Demand demand = demand_for(*node->output(), *this);
    if (demand.float32 > 0 || demand.half == 0) take_back(*node);
  }
}

}  // namespace onnxvet::passes::half
