#include "passes/engine/matcher.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/traits.h"

namespace onnxvet::passes {
namespace {

bool is_commutative(const Node& node) {
  // Before opset 7, the attribute `broadcast` applies to the second input alone.
  return node.inputs().size() == 2 && node.attributes.empty() && ir::has_trait(node, ir::Trait::Commutative);
}

bool holds_number(const Value& value, double number) {
  const ir::Tensor* tensor = value.constant();
  if (!tensor || tensor->count() != 1 || !ir::is_numeric(tensor->dtype())) return false;
  const double held = tensor->at(0);
  // What every float type holds exactly must be met exactly: 1.0000001 is not 1.
  const bool exact = ir::bfloat_to_float(ir::float_to_bfloat(static_cast<float>(number))) == number;
  if (exact || !ir::is_float(tensor->dtype())) return held == number;
  double precision = 1e-6;
  if (tensor->dtype() == ir::DType::Float16) precision = 1e-3;
  if (tensor->dtype() == ir::DType::BFloat16) precision = 8e-3;
  return std::abs(held - number) <= precision * std::abs(number);
}

bool arity_fits(const Pattern& pattern, const Node& node) {
  if (pattern.takes_more_inputs) return true;
  const auto surplus = node.inputs().subspan(std::min(pattern.children.size(), node.inputs().size()));
  return std::none_of(surplus.begin(), surplus.end(), [](const Value* value) { return value; });
}

}  // namespace

const Value* Match::value(std::string_view name) const {
  for (const Binding& binding : bindings_) {
    if (binding.name == name) return binding.value;
  }
  return nullptr;
}

bool Matcher::search(const Pattern& pattern, const Node& root, const Visitor& visit) {
  visit_ = &visit;
  goals_.clear();
  bindings_.clear();
  nodes_.clear();
  exclusive_.clear();
  return start(pattern, root);
}

template <class Rest>
bool Matcher::with_name(const Pattern& pattern, const Value* value, Rest rest) {
  if (pattern.name.empty()) return rest();
  for (const Match::Binding& binding : bindings_) {
    if (binding.name == pattern.name) return binding.value == value && rest();
  }
  bindings_.push_back({pattern.name, value});
  const bool stopped = rest();
  bindings_.pop_back();
  return stopped;
}

// The root is met as a node and not as a value, since its first output may be omitted.
bool Matcher::start(const Pattern& pattern, const Node& root) {
  if (pattern.kind == Pattern::Kind::Choice) {
    return with_name(pattern, root.output(), [&] {
      return std::any_of(pattern.children.begin(), pattern.children.end(),
                         [&](const Pattern& one) { return start(one, root); });
    });
  }
  if (pattern.kind != Pattern::Kind::Node) return false;
  return with_name(pattern, root.output(), [&] { return meet_node(pattern, root); }) ||
         (pattern.may_be_skipped && start(pattern.children.front(), root));
}

// `goals_` holds the sub-patterns that have yet to meet their values. Each way to meet the top one pushes its own sub-
// patterns and calls this again; with none left, the match is whole and goes to the visitor. Every step undoes itself
// on the way back, so that the next alternative starts from the same state. True means "stop", not "matched".
bool Matcher::solve() {
  if (goals_.empty()) return (*visit_)({bindings_, nodes_, find_escaping()});
  const Goal goal = goals_.back();
  goals_.pop_back();
  const bool stopped = meet(goal);
  goals_.push_back(goal);
  return stopped;
}

bool Matcher::meet(const Goal& goal) {
  const Pattern& pattern = *goal.pattern;
  if (!goal.value) return pattern.may_be_omitted && solve();
  return with_name(pattern, goal.value, [&] { return meet_value(pattern, goal.value); }) ||
         (pattern.may_be_skipped && meet({&pattern.children.front(), goal.value}));
}

bool Matcher::meet_value(const Pattern& pattern, const Value* value) {
  switch (pattern.kind) {
    case Pattern::Kind::Any:
      return solve();
    case Pattern::Kind::Constant:
      return value->constant() && solve();
    case Pattern::Kind::Number:
      return holds_number(*value, pattern.number) && solve();
    case Pattern::Kind::Choice:
      return std::any_of(pattern.children.begin(), pattern.children.end(),
                         [&](const Pattern& one) { return meet({&one, value}); });
    case Pattern::Kind::Node:
      return value->producer() && value->index() == 0 && meet_node(pattern, *value->producer());
  }
  return false;
}

bool Matcher::meet_node(const Pattern& pattern, const Node& node) {
  if (!pattern.accepts_operator(node) || !arity_fits(pattern, node)) return false;
  const bool exclusive = !nodes_.empty() && !pattern.shared;
  if (exclusive && &node.graph() != &nodes_.front()->graph()) return false;
  nodes_.push_back(&node);
  if (exclusive) exclusive_.push_back(&node);
  const bool stopped =
      meet_inputs(pattern, node, false) || (!pattern.children.empty() && is_commutative(node) &&
                                            node.input(0) != node.input(1) && meet_inputs(pattern, node, true));
  if (exclusive) exclusive_.pop_back();
  nodes_.pop_back();
  return stopped;
}

bool Matcher::meet_inputs(const Pattern& pattern, const Node& node, bool swapped) {
  const size_t before = goals_.size();
  for (size_t i = pattern.children.size(); i-- > 0;) {
    goals_.push_back({&pattern.children[i], node.input(swapped && i < 2 ? 1 - i : i)});
  }
  const bool stopped = solve();
  goals_.resize(before);
  return stopped;
}

const Value* Matcher::find_escaping() const {
  const auto is_outside = [&](const ir::Use& use) {
    return std::find(nodes_.begin(), nodes_.end(), use.node) == nodes_.end();
  };
  for (const Node* node : exclusive_) {
    for (const Value* value : node->outputs()) {
      if (value && (value->is_output() || std::any_of(value->uses().begin(), value->uses().end(), is_outside)))
        return value;
    }
  }
  return nullptr;
}

}  // namespace onnxvet::passes
