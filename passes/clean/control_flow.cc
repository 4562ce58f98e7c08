// If, Loop and Scan: branches that are decided, and what a body takes or gives in vain.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/copy.h"
#include "ir/ops/traits.h"
#include "passes/clean/rules.h"

namespace onnxvet::passes::clean {
namespace {

using ir::Graph;

// Which places of a node's inputs, and of its outputs, go. A body's lists are aligned with them at the end.
struct Cut {
  std::vector<bool> inputs;
  std::vector<bool> outputs;
  ir::ValueMap stand_ins;  // for body inputs that go although they are read

  bool is_empty() const {
    return !std::count(inputs.begin(), inputs.end(), true) && !std::count(outputs.begin(), outputs.end(), true);
  }
};

// `goes` and `items` end together.
template <class T>
std::vector<T> remaining(std::span<const T> items, const std::vector<bool>& goes) {
  std::vector<T> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    const size_t from_end = items.size() - i;
    if (from_end > goes.size() || !goes[goes.size() - from_end]) kept.push_back(items[i]);
  }
  return kept;
}

// The nodes and values of one graph that some of its values depend on.
class Needs {
 public:
  // `next` leads from a body input to the output that feeds it in the next round.
  explicit Needs(const Graph& graph, ir::ValueMap next = {}) : graph_(graph), next_(std::move(next)) {}

  void add(const Value* wanted) {
    std::vector<const Value*> pending = {wanted};
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      if (!value || &value->graph() != &graph_ || !values_.insert(value).second) continue;
      if (const auto fed = next_.find(value); fed != next_.end()) pending.push_back(fed->second);
      const Node* node = value->producer();
      if (!node || !nodes_.insert(node).second) continue;
      pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
      for (const Value* captured : node->captures()) pending.push_back(captured);
    }
  }
  bool has(const Value* value) const { return values_.contains(value); }
  bool has(const Node& node) const { return nodes_.contains(&node); }

 private:
  const Graph& graph_;
  ir::ValueMap next_;
  std::unordered_set<const Value*> values_;
  std::unordered_set<const Node*> nodes_;
};

void copy_cut_body(const Graph& from, Graph& into, const Cut& cut) {
  into.name = from.name;
  into.extra = from.extra;
  ir::ValueMap map = cut.stand_ins;
  for (const Value* input : remaining<Value*>(from.inputs(), cut.inputs))
    map[input] = into.add_input(input->name, input->declared);
  const std::vector<Value*> outputs = remaining<Value*>(from.outputs(), cut.outputs);
  Needs needs(from);
  for (const Value* output : outputs) needs.add(output);
  for (const Value* value : from.initializers()) {
    if (!needs.has(value) || map.contains(value)) continue;
    map[value] = into.add_initializer(value->name, *value->initializer());
    map[value]->declared = value->declared;
  }
  for (const Node& node : from) {
    if (needs.has(node)) ir::copy_node(node, into, map);
  }
  for (Value* output : outputs) {
    Value* copy = map.contains(output) ? map.at(output) : output;
    if (&copy->graph() != &into) {  // a body cannot return an outer value as it is
      copy = into.add_node("Identity", std::span(&copy, 1)).add_output(output->name);
      copy->declared = output->declared;
    }
    into.add_output(copy);
  }
}

// Replaces `node` by a copy without what `cut` names, and with other attributes.
void replace_by_cut(Patch& patch, const Node& node, const Cut& cut, ir::Attributes attributes) {
  const std::vector<Value*> outputs = remaining(node.outputs(), cut.outputs);
  if (outputs.empty()) return;
  Node& copy = patch.draft().add_node(node.op, remaining(node.inputs(), cut.inputs));
  copy.name = node.name;
  copy.extra = node.extra;
  copy.attributes = std::move(attributes);
  for (const ir::Subgraph& body : node.subgraphs()) {
    copy_cut_body(*body.graph, copy.add_subgraph(body.attribute, body.in_list, body.extra), cut);
  }
  for (const Value* output : outputs) copy.add_output(output ? output->name : "unused");
  patch.infer_draft();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] && outputs[i]->is_used()) patch.replace(outputs[i], copy.output(i));
  }
}

std::vector<bool> unused_outputs(const Node& node) {
  std::vector<bool> unused;
  for (const Value* output : node.outputs()) unused.push_back(!output || !output->is_used());
  return unused;
}

// Its data travels in the graph's `extra`, so it cannot move to another graph.
bool has_sparse_initializer(const Graph& graph) {
  const auto is_sparse = [&](const Value* value) {
    return value && &value->graph() == &graph && !value->producer() && !value->is_input() && !value->initializer();
  };
  if (graph.extra.empty()) return false;
  bool found = std::any_of(graph.outputs().begin(), graph.outputs().end(), is_sparse);
  ir::for_each_node(
      graph, [&](const Node& node) { found |= std::any_of(node.inputs().begin(), node.inputs().end(), is_sparse); });
  return found;
}

// A cut keeps only what the outputs need, and a custom operator may have side effects.
bool can_cut(const Graph& body) {
  bool has_custom = false;
  ir::for_each_node(body, [&](const Node& node) { has_custom |= ir::is_custom(node); });
  return !has_custom && !has_sparse_initializer(body);
}

bool is_proper_branch(const Graph* branch, const Node& node) {
  return branch && branch->inputs().empty() && branch->outputs().size() == node.outputs().size();
}

// If(constant)  ->  the nodes of the branch that it takes
Rewrite take_branch(const Match& match) {
  const Node& node = match.root();
  const ir::Tensor& condition = match.tensor("condition");
  if (condition.count() != 1 || condition.dtype() != ir::DType::Bool) return decline("the condition is no single bool");
  const Graph* branch = node.subgraph(condition.at(0) != 0 ? "then_branch" : "else_branch");
  if (!is_proper_branch(branch, node)) return decline("the branch does not fit the node");
  if (has_sparse_initializer(*branch)) return decline("the branch holds a sparse initializer");
  Patch patch = match.patch();
  ir::ValueMap map;
  ir::copy_body(*branch, patch.draft(), map);
  patch.infer_draft();
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    Value* result = branch->outputs()[i];
    if (node.output(i) && node.output(i)->is_used())
      patch.replace(node.output(i), map.contains(result) ? map.at(result) : result);
  }
  return patch;
}

Rewrite trim_if(const Match& match) {
  const Node& node = match.root();
  const Cut cut{.outputs = unused_outputs(node)};
  if (cut.is_empty()) return decline("every output is used");
  const bool fits = std::all_of(node.subgraphs().begin(), node.subgraphs().end(), [&](const ir::Subgraph& branch) {
    return is_proper_branch(branch.graph.get(), node) && can_cut(*branch.graph);
  });
  if (!fits) return decline("a branch cannot be cut");
  Patch patch = match.patch();
  replace_by_cut(patch, node, cut, node.attributes);
  return patch;
}

// Where the state lies in the lists of a Loop or a Scan. On the node it comes first among the outputs.
struct StateLayout {
  size_t count;
  size_t first_input;
  size_t first_body_output;
};

std::optional<StateLayout> state_layout(const Node& node, const Graph& body, int64_t opset) {
  const bool is_loop = node.is("Loop");
  const int64_t count =
      std::ssize(node.inputs()) - (is_loop ? 2 : std::max<int64_t>(node.int_or("num_scan_inputs", 0), 0));
  const StateLayout layout{static_cast<size_t>(count), is_loop ? 2U : 0U, is_loop ? 1U : 0U};
  // Older versions need at least one state, or have a batch axis.
  if (opset < (is_loop ? 11 : 9) || count < 0 || layout.count > node.outputs().size()) return std::nullopt;
  if (body.inputs().size() != node.inputs().size()) return std::nullopt;
  if (body.outputs().size() != node.outputs().size() + layout.first_body_output) return std::nullopt;
  return layout;
}

bool is_handed_through(const Value* input, const Value* output) {
  const Node* identity = output->produced_by("Identity");
  return output == input || (identity && identity->input(0) == input);
}

// An unused output goes. So does a state that no remaining output depends on, in this round or through the next ones,
// and a state that the body only hands through: its readers take the initial value from outside.
Cut plan_cut(const Node& node, const Graph& body, const StateLayout& layout) {
  Cut cut{.inputs = std::vector<bool>(node.inputs().size()), .outputs = unused_outputs(node)};
  ir::ValueMap next;
  for (size_t i = 0; i < layout.count; ++i)
    next[body.inputs()[layout.first_input + i]] = body.outputs()[layout.first_body_output + i];
  Needs needs(body, std::move(next));
  for (size_t i = 0; i < body.outputs().size(); ++i) {
    if (i < layout.first_body_output || !cut.outputs[i - layout.first_body_output]) needs.add(body.outputs()[i]);
  }
  for (size_t i = 0; i < layout.count; ++i) {
    const size_t place = layout.first_input + i;
    const Value* input = body.inputs()[place];
    const bool is_invariant =
        node.input(place) && is_handed_through(input, body.outputs()[layout.first_body_output + i]);
    if (is_invariant) cut.stand_ins[input] = node.input(place);
    cut.inputs[place] = cut.outputs[i] = is_invariant || (cut.outputs[i] && !needs.has(input));
  }
  // A Scan keeps its first scanned input, which tells the number of rounds.
  for (size_t i = layout.first_input + layout.count + 1; i < node.inputs().size(); ++i)
    cut.inputs[i] = !needs.has(body.inputs()[i]);
  return cut;
}

ir::Attributes cut_scan_attributes(const Node& node, const Cut& cut, const StateLayout& layout) {
  ir::Attributes attributes = node.attributes;
  for (ir::Attribute& attribute : attributes) {
    if (auto* list = std::get_if<ir::Ints>(&attribute.value)) {
      *list = remaining<int64_t>(*list, attribute.name.starts_with("scan_input") ? cut.inputs : cut.outputs);
    } else if (attribute.name == "num_scan_inputs") {
      attribute.value = std::count(cut.inputs.begin() + static_cast<int64_t>(layout.count), cut.inputs.end(), false);
    }
  }
  std::erase_if(attributes,
                [](const ir::Attribute& attribute) { return attribute.value == ir::AttributeValue(ir::Ints()); });
  return attributes;
}

Rewrite trim_loop(const Match& match) {
  const Node& node = match.root();
  const Graph* body = node.subgraph("body");
  const auto layout = body ? state_layout(node, *body, match.opset()) : std::nullopt;
  if (!layout || !can_cut(*body)) return decline("the body cannot be cut");
  const Cut cut = plan_cut(node, *body, *layout);
  if (cut.is_empty()) return decline("every input and output is needed");
  Patch patch = match.patch();
  replace_by_cut(patch, node, cut, cut_scan_attributes(node, cut, *layout));
  for (size_t i = 0; i < layout->count; ++i) {
    const bool is_invariant = cut.stand_ins.contains(body->inputs()[layout->first_input + i]);
    if (is_invariant && node.output(i) && node.output(i)->is_used())
      patch.replace(node.output(i), node.input(layout->first_input + i));
  }
  return patch;
}

}  // namespace

void add_control_flow_rules(Rules& rules) {
  rules.push_back({.name = "clean/constant-if",
                   .summary = "Replaces an If with a constant condition by its branch",
                   .patterns = {"If(#condition)"},
                   .rewrite = take_branch});
  rules.push_back({.name = "clean/if-outputs",
                   .summary = "Drops the unused outputs of an If",
                   .patterns = {"If(_)"},
                   .rewrite = trim_if});
  rules.push_back({.name = "clean/loop-state",
                   .summary = "Drops the unused inputs and outputs of a Loop or a Scan, and state that never changes",
                   .patterns = {"Loop|Scan(...)"},
                   .rewrite = trim_loop});
}

}  // namespace onnxvet::passes::clean
