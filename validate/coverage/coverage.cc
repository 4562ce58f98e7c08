#include "validate/coverage/coverage.h"

#include <algorithm>
#include <set>

#include "ir/ops/traits.h"
#include "support/text.h"
#include "validate/coverage/hints.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::validate {
namespace {

using ir::Node;
using ir::Value;
using Kind = Counter::Kind;

// What no run did.
struct Idle {
  std::set<const ir::Graph*> subgraphs;
  std::set<std::pair<const Node*, size_t>> operands;
  std::set<const Value*> empty_values;

  void add_choice(const Counter& counter) {
    if (counter.kind == Kind::Subgraph) subgraphs.insert(counter.node->subgraphs()[counter.index].graph.get());
    if (counter.kind == Kind::Operand) operands.emplace(counter.node, counter.index);
  }
};

// The nodes that these values' elements come from.
std::unordered_set<const Node*> sources_of(std::vector<const Value*> pending, const ir::Model& model,
                                           const Idle& idle) {
  std::unordered_set<const Node*> nodes;
  const auto follow = [&](const ir::Graph& graph) {
    pending.insert(pending.end(), graph.outputs().begin(), graph.outputs().end());
  };
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    const Node* node = value && !idle.empty_values.contains(value) ? value->producer() : nullptr;
    if (!node || !nodes.insert(node).second || ir::has_trait(*node, ir::Trait::ReadsShape)) continue;
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (!idle.operands.contains({node, i})) pending.push_back(node->input(i));
    }
    for (const ir::Subgraph& body : node->subgraphs()) {
      if (!idle.subgraphs.contains(body.graph.get())) follow(*body.graph);
    }
    if (const ir::Function* function = model.function_called_by(*node)) follow(*function->body);
  }
  return nodes;
}

// Those whose results a later choice threw away, in a run that hit these counters.
std::unordered_set<const Node*> dropped_nodes(const ir::Model& model, std::span<const Counter> counters,
                                              const std::vector<bool>& was_hit) {
  Idle idle;
  for (size_t i = 0; i < counters.size(); ++i) {
    if (!was_hit[i]) idle.add_choice(counters[i]);
  }
  const std::vector<const Value*> outputs(model.graph->outputs().begin(), model.graph->outputs().end());
  std::unordered_set<const Node*> nodes = sources_of(outputs, model, {});
  for (const Node* node : sources_of(outputs, model, idle)) nodes.erase(node);
  return nodes;
}

bool lies_in(const Node& node, const std::set<const ir::Graph*>& graphs) {
  for (const Node* inner = &node; inner; inner = inner->graph().parent()) {
    if (graphs.contains(&inner->graph())) return true;
  }
  return false;
}

// Nothing for emptiness that follows from an earlier one.
std::optional<Gap> gap_for(const Counter& counter, const Idle& idle, bool was_dropped) {
  const Node& node = *counter.node;
  if (lies_in(node, idle.subgraphs)) return std::nullopt;
  if (was_dropped) {
    return Gap{node.label(),
               text("{} '{}' went one of its ways only in runs that dropped its result", node.op, node.label())};
  }
  if (counter.kind == Kind::Subgraph) {
    return Gap{node.label(),
               text("the {} of {} '{}' never ran", node.subgraphs()[counter.index].attribute, node.op, node.label())};
  }
  if (std::ranges::any_of(node.inputs(), [&](const Value* input) { return idle.empty_values.contains(input); }))
    return std::nullopt;
  if (counter.kind == Kind::Operand)
    return Gap{node.label(), text("Where '{}' never chose '{}'", node.label(), node.input(counter.index)->name)};
  return Gap{node.label(), text("the result of {} '{}' was always empty", node.op, node.label())};
}

}  // namespace

Coverage::Coverage(Side side) : side_(side), plain_(side.executor, side.model) {
  if (!may_need_counters(side.model)) return;
  inferred_ = inferred_copy(side.model);
  const std::vector<Node*> given = all_nodes(side.model);
  for (const Node* node : all_nodes(*inferred_)) given_nodes_.emplace(node, given[given_nodes_.size()]);
  counting_ = with_counters(*inferred_);
  reached_ = was_dropped_ = std::vector<bool>(counting_->counters.size());
  if (!reached_.empty()) counting_runner_.emplace(side.executor, counting_->model);
}

runtime::RunResult Coverage::run(const runtime::Feeds& feeds) {
  last_counts_.clear();
  if (!counting_runner_) return plain_.run(feeds);
  try {
    runtime::RunResult result = counting_runner_->run(feeds);
    last_counts_ = result.outputs.back().tensors.front().doubles();
    result.outputs.pop_back();
    return result;
  } catch (const runtime::BackendError& error) {
    if (error.failure.kind == runtime::Failure::Kind::TimedOut) throw;
    // A failure is the model's own only if it shows without the counters.
    runtime::RunResult result = plain_.run(feeds);
    obstacle_ = describe(error.failure);
    return result;
  }
}

bool Coverage::take_last_run() {
  if (last_counts_.empty()) return false;
  std::vector<bool> was_hit(reached_.size());
  for (size_t i = 0; i < last_counts_.size(); ++i) {
    if (last_counts_[i] != 0) was_hit[counting_->layout[i]] = true;
  }
  std::optional<std::unordered_set<const Node*>> dropped;
  bool is_news = false;
  for (size_t i = 0; i < reached_.size(); ++i) {
    if (!was_hit[i] || reached_[i]) continue;
    if (!dropped) dropped = dropped_nodes(*inferred_, counting_->counters, was_hit);
    const Counter& counter = counting_->counters[i];
    was_dropped_[i] = counter.kind != Kind::Elements && dropped->contains(counter.node);
    if (!was_dropped_[i]) reached_[i] = is_news = true;
  }
  return is_news;
}

void Coverage::take_until_complete(std::span<const TestCase> cases) {
  for (size_t i = 0; i < cases.size() && !is_complete(); ++i) {
    run(cases[i].feeds);
    take_last_run();
  }
}

bool Coverage::is_complete() const { return std::ranges::count(reached_, false) == 0; }

std::set<const ir::Graph*> Coverage::subgraphs_of_last_run() const {
  std::set<const ir::Graph*> subgraphs;
  for (size_t i = 0; i < last_counts_.size(); ++i) {
    const Counter& counter = counting_->counters[counting_->layout[i]];
    if (last_counts_[i] != 0 && counter.kind == Kind::Subgraph)
      subgraphs.insert(given_nodes_.at(counter.node)->subgraphs()[counter.index].graph.get());
  }
  return subgraphs;
}

std::vector<Given> Coverage::hints() const {
  std::vector<Given> all;
  for (size_t i = 0; i < reached_.size(); ++i) {
    const Counter& counter = counting_->counters[i];
    if (reached_[i] || counter.kind == Kind::Elements || counter.node->is("Scan")) continue;
    const auto [known, is_new] = hints_.try_emplace(counter.node);
    if (is_new) known->second = hints_for(*counter.node, *inferred_->graph);
    all.insert(all.end(), known->second.begin(), known->second.end());
  }
  return all;
}

Unreached Coverage::unreached(std::span<const std::string> blanks) const {
  Unreached unreached;
  const ir::Model& model = inferred_ ? *inferred_ : side_.model;
  const std::vector<const Value*> outputs(model.graph->outputs().begin(), model.graph->outputs().end());
  std::vector<const Value*> telling;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (i >= blanks.size() || blanks[i].empty()) telling.push_back(outputs[i]);
  }
  if (is_complete() && telling.size() == outputs.size()) return unreached;

  Idle idle;
  std::vector<size_t> missed;
  for (size_t i = 0; i < reached_.size(); ++i) {
    if (reached_[i]) continue;
    const Counter& counter = counting_->counters[missed.emplace_back(i)];
    idle.add_choice(counter);
    idle.empty_values.insert(counter.values.begin(), counter.values.end());
  }
  if (obstacle_ && !missed.empty()) unreached.gaps.push_back({"", "not every run could be counted: " + *obstacle_});
  for (const size_t i : missed) {
    std::optional<Gap> gap = gap_for(counting_->counters[i], idle, was_dropped_[i]);
    const bool repeats = gap && !unreached.gaps.empty() && unreached.gaps.back().what == gap->what;
    if (gap && !repeats) unreached.gaps.push_back(std::move(*gap));
  }
  for (size_t i = 0; i < std::min(outputs.size(), blanks.size()); ++i) {
    if (!blanks[i].empty())
      unreached.gaps.push_back(
          {outputs[i]->name, text("what only the output '{}' shows: {}", outputs[i]->name, blanks[i])});
  }

  const std::unordered_set<const Node*> needed = sources_of(outputs, model, {});
  const std::unordered_set<const Node*> seen = sources_of(telling, model, idle);
  for (const Node* node : all_nodes(model)) {
    const bool is_unseen = lies_in(*node, idle.subgraphs) || (needed.contains(node) && !seen.contains(node));
    if (is_unseen && !node->is("Constant")) unreached.nodes.insert(inferred_ ? given_nodes_.at(node) : node);
  }
  return unreached;
}

}  // namespace onnxvet::validate
