#include "passes/fold/rules.h"

#include <algorithm>
#include <unordered_set>

#include "passes/fold/budget.h"
#include "passes/fold/kernel.h"
#include "passes/fold/oversized.h"

namespace onnxvet::passes {
namespace fold {
namespace {

using ir::Ints;
using ir::Tensor;

std::optional<Tensor> as_tensor(const ir::AttributeValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* number = std::get_if<int64_t>(&value)) return Tensor::list({*number}).reshaped({});
  if (const auto* number = std::get_if<float>(&value)) return Tensor::from_floats({}, std::span(number, 1));
  if (const auto* word = std::get_if<std::string>(&value)) return Tensor({}, {*word});
  if (const auto* list = std::get_if<Ints>(&value)) return Tensor::list(*list);
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return Tensor::from_floats({std::ssize(*list)}, *list);
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) return Tensor({std::ssize(*list)}, *list);
  return std::nullopt;
}

Rewrite store_constant_node(const Match& match) {
  const Node& node = match.root();
  const auto tensor = node.attributes.size() == 1 ? as_tensor(node.attributes[0].value) : std::nullopt;
  if (!tensor) return decline("it holds no dense tensor");
  Patch patch = match.patch();
  return patch.replace(node.output(), patch.constant(*tensor));
}

// An If is decided without a run. A Loop must tell ahead how often it runs at most.
const char* why_body_is_not_run(const Node& node) {
  constexpr int64_t kMostTrips = 10000;
  const Tensor* trips = node.constant_input(0);
  const bool is_bounded = node.is("Loop") && trips && trips->count() == 1 && trips->int_at(0) <= kMostTrips;
  if (!is_bounded && !node.is("Scan")) return "it is no Scan, and no Loop of a few trips";
  const char* reason = nullptr;
  for (const ir::Subgraph& body : node.subgraphs()) {
    ir::for_each_node(*body.graph, [&](const Node& inner) {
      if (!reason && !inner.is("Constant") && !inner.is("If"))
        reason = inner.subgraphs().empty() ? why_not_run(inner) : why_body_is_not_run(inner);
    });
  }
  return reason;
}

// Null if the node is one to fold.
const char* why_not_constant(const Node& node) {
  for (const Value* input : node.inputs()) {
    if (!input || input->constant()) continue;
    return input->initializer() ? "the caller may override an initializer" : "an input is not constant";
  }
  if (node.subgraphs().empty()) return why_not_run(node);
  if (!std::ranges::all_of(node.captures(), &Value::constant)) return "its body reads a value that is not constant";
  return why_body_is_not_run(node);
}

Rewrite decline_growth(const Budget& budget) {
  return decline_aloud(text("folding may add {} to the file at most (--fold-limit)", size_text(budget.limit())));
}

// `results` holds one tensor for each output that is not omitted.
Rewrite replace_by(const Match& match, const Outputs& results) {
  const Node& node = match.root();
  Patch patch = match.patch();
  uint64_t bytes = 0;
  size_t next = 0;
  for (const Value* output : node.outputs()) {
    if (!output) continue;
    if (next == results.size()) return decline("it could not be computed");
    const Tensor& result = results[next++];
    if (!output->is_used()) continue;
    bytes += stored_bytes(result);
    patch.replace(output, patch.constant(result));
  }
  Budget& budget = Budget::of(match.context());
  if (patch.replacements().empty()) return decline("it is unused");
  if (bytes > budget.room_for(node)) return decline_growth(budget);
  budget.spend(node, bytes);
  return patch;
}

// The evaluator starts a session for each node, so it is asked only once.
struct Evaluated {
  std::unordered_set<const Node*> nodes;
};

Rewrite evaluate(const Match& match, const Budget& budget) {
  const Node& node = match.root();
  Context& context = match.context();
  const auto bytes = expected_bytes(node);
  if (!bytes) return decline("it gives no tensor of known size");
  if (*bytes > budget.room_for(node)) return decline_growth(budget);
  const bool can_ask = context.evaluator() && context.state<Evaluated>().nodes.insert(&node).second;
  const auto results = can_ask ? context.evaluator()->evaluate(context.model(), node) : std::nullopt;
  return replace_by(match, results.value_or(Outputs()));
}

Rewrite fold_constants(const Match& match) {
  const Node& node = match.root();
  if (const char* reason = why_not_constant(node)) return decline(reason);
  const Budget& budget = Budget::of(match.context());
  Call call(node, budget.room_for(node));
  const bool omits_outputs = std::find(node.outputs().begin(), node.outputs().end(), nullptr) != node.outputs().end();
  const Outputs results = omits_outputs ? Outputs() : compute(call);
  if (!results.empty()) return replace_by(match, results);
  return call.lacked_room() ? decline_growth(budget) : evaluate(match, budget);
}

}  // namespace
}  // namespace fold

void add_fold_rules(Rules& rules) {
  rules.push_back({.name = "fold/constant-node",
                   .summary = "Stores a Constant node as an initializer",
                   .patterns = {"Constant()"},
                   .rewrite = fold::store_constant_node});
  rules.push_back({.name = "fold/constants",
                   .summary = "Computes a node whose inputs are all constant, within --fold-limit",
                   .patterns = {"*(...)"},
                   .rewrite = fold::fold_constants});
  rules.push_back({.name = "fold/oversized",
                   .summary = "Computes a small result of constants that are too large for --fold-limit",
                   .patterns = {"*(...)"},
                   .rewrite = fold::fold_through_oversized});
}

}  // namespace onnxvet::passes
