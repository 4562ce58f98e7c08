#include "ir/graph.h"

#include <algorithm>
#include <unordered_map>

#include "support/error.h"

namespace onnxvet::ir {
namespace {

// Room between the order labels of neighbours, for nodes that come later.
constexpr uint64_t kOrderGap = uint64_t{1} << 32;

std::vector<Node*> producers_within(const Graph& graph, const Node& node) {
  std::vector<Value*> operands = node.captures();
  operands.insert(operands.begin(), node.inputs().begin(), node.inputs().end());
  std::vector<Node*> producers;
  for (const Value* value : operands) {
    if (value && value->producer() && &value->graph() == &graph) producers.push_back(value->producer());
  }
  return producers;
}

bool is_sorted(const Graph& graph) {
  const auto comes_before = [&](const Value* value, const Node& node) {
    return !value || !value->producer() || &value->graph() != &graph || value->producer()->precedes(node);
  };
  for (const Node& node : graph) {
    for (const Value* value : node.inputs()) {
      if (!comes_before(value, node)) return false;
    }
    for (const Value* value : node.captures()) {
      if (!comes_before(value, node)) return false;
    }
  }
  return true;
}

// A depth-first search from each node in turn, with a stack of its own because graphs are deep. A node is listed once
// its producers are, so nodes that were in order keep it. To meet an unfinished node is to find a cycle.
std::vector<Node*> topological_order(const Graph& graph) {
  struct Visit {
    Node* node;
    std::vector<Node*> producers;
    size_t next = 0;
  };
  std::unordered_map<const Node*, bool> finished;
  std::vector<Visit> path;
  std::vector<Node*> order;
  const auto enter = [&](Node* node) {
    const auto [entry, is_new] = finished.emplace(node, false);
    if (is_new) {
      path.push_back({node, producers_within(graph, *node)});
    } else if (!entry->second) {
      fail("the graph has a cycle through the node '{}'", node->label());
    }
  };
  for (Node& start : graph) {
    for (enter(&start); !path.empty();) {
      Visit& visit = path.back();
      if (visit.next < visit.producers.size()) {
        enter(visit.producers[visit.next++]);
        continue;
      }
      finished[visit.node] = true;
      order.push_back(visit.node);
      path.pop_back();
    }
  }
  return order;
}

}  // namespace

Graph::Graph(Mode mode, Node* parent) : parent_(parent), mode_(mode) {}
Graph::~Graph() = default;

bool Graph::contains(const Graph& other) const {
  const Graph* graph = &other;
  while (graph != this && graph->parent_) graph = &graph->parent_->graph();
  return graph == this;
}

Node* Graph::holder_of(Node* node) const {
  while (node && &node->graph() != this) node = node->graph().parent();
  return node;
}

std::vector<Value*> Graph::required_inputs() const {
  std::vector<Value*> required = inputs_;
  std::erase_if(required, [](const Value* value) { return value->initializer(); });
  return required;
}

std::vector<Value*> Graph::initializers() const {
  std::vector<Value*> found;
  for (const auto& value : values_) {
    if (value->initializer_) found.push_back(value.get());
  }
  return found;
}

Value* Graph::add_value(std::string value_name) {
  Value* value = values_.emplace_back(std::make_unique<Value>()).get();
  value->name = std::move(value_name);
  value->graph_ = this;
  return value;
}

Value* Graph::add_input(std::string value_name, std::optional<Declaration> declaration) {
  Value* value = add_value(std::move(value_name));
  value->declared = std::move(declaration);
  value->is_input_ = true;
  inputs_.push_back(value);
  return value;
}

Value* Graph::add_initializer(std::string value_name, Tensor tensor) {
  Value* value = add_value(std::move(value_name));
  set_initializer(value, std::move(tensor));
  return value;
}

void Graph::set_initializer(Value* value, Tensor tensor) { value->initializer_ = std::move(tensor); }

void Graph::remove_initializer(Value* value) { value->initializer_.reset(); }

void Graph::set_inputs(std::vector<Value*> values) {
  for (Value* value : inputs_) value->is_input_ = false;
  inputs_ = std::move(values);
  for (Value* value : inputs_) value->is_input_ = true;
}

void Graph::set_outputs(std::vector<Value*> values) {
  for (Value* value : outputs_) --value->output_count_;
  outputs_ = std::move(values);
  for (Value* value : outputs_) ++value->output_count_;
}

void Graph::add_output(Value* value) {
  outputs_.push_back(value);
  ++value->output_count_;
}

void Graph::set_output(size_t index, Value* value) {
  --outputs_[index]->output_count_;
  outputs_[index] = value;
  ++value->output_count_;
}

void Graph::redirect_outputs(const Value* from, Value* to) {
  for (size_t i = 0; from->is_output() && i < outputs_.size(); ++i) {
    if (outputs_[i] == from) set_output(i, to);
  }
}

Node& Graph::add_node(std::string op, std::span<Value* const> inputs, Node* before) {
  Node& node = *nodes_.emplace_back(std::make_unique<Node>());
  node.op = std::move(op);
  insert(node, before);
  node.set_inputs(inputs);
  return node;
}

void Graph::erase(Node& node) {
  if (!node.alive_) return;
  for (const Subgraph& body : node.subgraphs_) {
    while (Node* inner = body.graph->last()) body.graph->erase(*inner);
    for (Value* value : body.graph->initializers()) body.graph->remove_initializer(value);
  }
  for (size_t i = 0; i < node.inputs_.size(); ++i) node.unlink_input(i);
  node.alive_ = false;
  detach(node);
}

void Graph::move_before(Node& node, Node* before) {
  if (&node == before) return;
  detach(node);
  insert(node, before);
}

// Each node has a label that rises along the list, so `precedes` takes one comparison. A new node takes the middle of
// the gap between its neighbours.
void Graph::insert(Node& node, Node* before) {
  node.graph_ = this;
  node.next_ = before;
  node.previous_ = before ? before->previous_ : last_;
  (node.previous_ ? node.previous_->next_ : first_) = &node;
  (before ? before->previous_ : last_) = &node;
  ++size_;
  const uint64_t floor = node.previous_ ? node.previous_->order_ : 0;
  node.order_ = before ? floor + ((before->order_ - floor) / 2) : floor + kOrderGap;
  if (node.order_ == floor) renumber_around(node);
}

// Spreads the labels of the shortest run after `node` that has room, which costs a logarithm on average.
void Graph::renumber_around(Node& node) {
  const uint64_t floor = node.order_;
  uint64_t count = 1;
  Node* end = node.next_;
  for (; end && end->order_ - floor <= (count + 1) * (count + 1); end = end->next_) ++count;
  const uint64_t step = end ? (end->order_ - floor) / (count + 1) : kOrderGap;
  uint64_t order = floor;
  for (Node* moved = &node; moved != end; moved = moved->next_) moved->order_ = (order += step);
}

void Graph::detach(Node& node) {
  (node.previous_ ? node.previous_->next_ : first_) = node.next_;
  (node.next_ ? node.next_->previous_ : last_) = node.previous_;
  --size_;
}

void Graph::go_live() {
  mode_ = Mode::Live;
  for (Node& node : *this) {
    for (size_t i = 0; i < node.inputs_.size(); ++i) node.link_input(i);
    for (const Subgraph& body : node.subgraphs_) body.graph->go_live();
  }
}

void Graph::splice(Graph& draft, Node* before) {
  draft.set_outputs({});
  if (mode_ == Mode::Live && draft.mode_ == Mode::Draft) draft.go_live();
  while (Node* node = draft.first_) {
    draft.detach(*node);
    insert(*node, before);
  }
  for (auto& node : draft.nodes_) {
    node->graph_ = this;
    nodes_.push_back(std::move(node));
  }
  for (auto& value : draft.values_) {
    value->graph_ = this;
    values_.push_back(std::move(value));
  }
  draft.nodes_.clear();
  draft.values_.clear();
}

void Graph::redirect_uses(Value* from, Value* to) {
  if (from == to) return;
  for (const Use& use : from->uses_) {
    use.node->inputs_[use.index] = to;
    use.node->link_input(use.index);
  }
  from->uses_.clear();
}

void Graph::sort() {
  if (is_sorted(*this)) return;
  for (Node* node : topological_order(*this)) move_before(*node, nullptr);
}

void for_each_node(const Graph& graph, const std::function<void(Node&)>& visit) {
  for (Node* node = graph.first(); node != nullptr;) {
    Node* next = node->next();
    visit(*node);
    if (node->alive()) {
      for (const Subgraph& body : node->subgraphs()) for_each_node(*body.graph, visit);
    }
    node = next;
  }
}

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (const Node& node : graph) {
    for (const Subgraph& body : node.subgraphs()) for_each_graph(*body.graph, visit);
  }
}

}  // namespace onnxvet::ir
