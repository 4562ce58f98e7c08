#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"
#include "ir/type.h"

namespace onnxvet::ir {

class Graph;
class Node;

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

// A node that reads a value. The node may lie in a subgraph of the value's graph.
struct Use {
  Node* node;
  uint32_t index;
};

// A graph input, an initializer (or both), or the output of a node. Its graph owns it.
class Value {
 public:
  std::string name;
  Facts facts;                          // filled by inference
  std::optional<Declaration> declared;  // from the file: always for inputs and outputs, else from value_info
  std::string initializer_extra;        // encoded TensorProto fields that we do not model

  Graph& graph() const { return *graph_; }
  Node* producer() const { return producer_; }
  // Which of the producer's outputs this is.
  size_t index() const { return index_; }
  const std::vector<Use>& uses() const { return uses_; }
  bool is_input() const { return is_input_; }
  bool is_output() const { return output_count_ > 0; }
  bool is_used() const { return is_output() || !uses_.empty(); }
  // The one node that reads this, if it is no graph output and that node lies in the same graph.
  Node* sole_user() const;
  // The producer, if it is the standard operator `op`.
  Node* produced_by(std::string_view op) const;

  // The stored tensor, also where the caller may override it.
  const Tensor* initializer() const { return initializer_ ? &*initializer_ : nullptr; }
  // The tensor of an initializer that cannot be overridden, or of a Constant node with a `value`.
  const Tensor* constant() const;

  DType dtype() const { return facts.dtype; }
  // Null, or nothing, where the rank is unknown.
  const Shape* shape() const { return facts.shape ? &*facts.shape : nullptr; }
  std::optional<int64_t> rank() const;

 private:
  friend class Graph;
  friend class Node;

  Graph* graph_ = nullptr;
  Node* producer_ = nullptr;
  std::vector<Use> uses_;
  std::optional<Tensor> initializer_;
  uint32_t index_ = 0;
  uint32_t output_count_ = 0;
  bool is_input_ = false;
};

struct Subgraph {
  std::string attribute;
  std::unique_ptr<Graph> graph;
  bool in_list = false;  // one of a GRAPHS attribute
  std::string extra = {};
};

// The label of a node in the model as it was given, with its path through function calls.
using Origin = std::shared_ptr<const std::string>;

// An omitted optional input or output is null. An erased node stays addressable while its graph lives.
class Node {
 public:
  Node();
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  std::string op;
  std::string domain;  // empty for standard operators
  std::string overload;
  std::string name;
  Attributes attributes;
  std::string extra;            // encoded fields that we do not model
  std::vector<Origin> origins;  // the given nodes that this one stands for, the chief one first
  bool stale = true;            // its outputs' facts may be improved by inferring again

  bool is(std::string_view standard_op) const { return op == standard_op && domain.empty(); }
  bool is(std::string_view in_domain, std::string_view some_op) const { return op == some_op && domain == in_domain; }
  // "Conv", "com.microsoft.FusedConv"
  std::string qualified_op() const;
  // How reports name it: its chief origin, else its name, else "Op:first output".
  std::string label() const;

  std::span<Value* const> inputs() const { return inputs_; }
  std::span<Value* const> outputs() const { return outputs_; }
  // Null past the end.
  Value* input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  Value* output(size_t index = 0) const { return index < outputs_.size() ? outputs_[index] : nullptr; }
  const Tensor* constant_input(size_t index) const { return input(index) ? input(index)->constant() : nullptr; }

  // Null, or the fallback, where the attribute is absent or of another type.
  const Attribute* find_attribute(std::string_view attribute) const;
  template <class T>
  const T* attribute(std::string_view attribute) const {
    const Attribute* found = find_attribute(attribute);
    return found ? std::get_if<T>(&found->value) : nullptr;
  }
  int64_t int_or(std::string_view attribute, int64_t fallback) const;
  float float_or(std::string_view attribute, float fallback) const;
  std::string string_or(std::string_view attribute, std::string_view fallback) const;
  Ints ints_or(std::string_view attribute, Ints fallback) const;
  // For what newer opsets moved from an attribute to an input, such as `axes`. Empty where both are absent;
  // nothing where the input is not constant.
  std::optional<Ints> ints_from(std::string_view attribute, size_t input_index) const;

  const std::vector<Subgraph>& subgraphs() const { return subgraphs_; }
  Graph* subgraph(std::string_view attribute) const;
  // Values from outside that its subgraphs read, each once.
  std::vector<Value*> captures() const;

  Graph& graph() const { return *graph_; }
  Node* next() const { return next_; }
  Node* previous() const { return previous_; }
  bool alive() const { return alive_; }
  // For two nodes of one graph.
  bool precedes(const Node& other) const { return order_ < other.order_; }

  void set_input(size_t index, Value* value);
  void set_inputs(std::span<Value* const> values);
  Value* add_output(std::string value_name);
  void add_omitted_output();
  // The output must be unused. Trailing omitted outputs are cut off.
  void omit_output(size_t index);
  void set_attribute(std::string_view attribute, AttributeValue value);
  void remove_attribute(std::string_view attribute);
  Graph& add_subgraph(std::string attribute, bool in_list = false, std::string attribute_extra = {});

 private:
  friend class Graph;
  void link_input(size_t index);
  void unlink_input(size_t index);

  std::vector<Value*> inputs_;
  std::vector<uint32_t> use_slots_;  // where each input lists this node, so that unlinking takes constant time
  std::vector<Value*> outputs_;
  std::vector<Subgraph> subgraphs_;
  Graph* graph_ = nullptr;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  uint64_t order_ = 0;
  bool alive_ = true;
};

// Nodes in topological order, with their values.
class Graph {
 public:
  // A draft's nodes may read values of another graph without showing among their uses, until `splice`.
  enum class Mode : uint8_t { Live, Draft };
  explicit Graph(Mode mode = Mode::Live, Node* parent = nullptr);
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  std::string name;
  std::string extra;  // encoded fields that we do not model
  // Encoded SparseTensorProtos are carried in `extra`; their values have no producer and no initializer.

  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node) {}
    Node& operator*() const { return *node_; }
    Iterator& operator++() {
      node_ = node_->next();
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    Node* node_;
  };
  Iterator begin() const { return Iterator(first_); }
  Iterator end() const { return Iterator(nullptr); }
  Node* first() const { return first_; }
  Node* last() const { return last_; }
  size_t size() const { return size_; }

  // The If, Loop or Scan that holds this graph.
  Node* parent() const { return parent_; }
  // True for this graph and for those nested in it.
  bool contains(const Graph& other) const;
  // `node`, or the node of this graph in whose subgraphs it lies. Null if it lies outside.
  Node* holder_of(Node* node) const;

  const std::vector<Value*>& inputs() const { return inputs_; }
  // Inputs without an initializer.
  std::vector<Value*> required_inputs() const;
  const std::vector<Value*>& outputs() const { return outputs_; }
  std::vector<Value*> initializers() const;

  // A value with no role yet.
  Value* add_value(std::string value_name);
  Value* add_input(std::string value_name, std::optional<Declaration> declaration);
  Value* add_initializer(std::string value_name, Tensor tensor);
  void set_initializer(Value* value, Tensor tensor);
  void remove_initializer(Value* value);
  void set_inputs(std::vector<Value*> values);
  void set_outputs(std::vector<Value*> values);
  void add_output(Value* value);
  void set_output(size_t index, Value* value);
  // Each output of this graph that is `from` becomes `to`.
  void redirect_outputs(const Value* from, Value* to);

  // Adds a node without outputs, at the end or in front of `before`.
  Node& add_node(std::string op, std::span<Value* const> inputs, Node* before = nullptr);
  // Its outputs must be unused, or their users about to go too.
  void erase(Node& node);
  void move_before(Node& node, Node* before);
  // Moves a draft's nodes and initializers here, in front of `before` or to the end.
  void splice(Graph& draft, Node* before);
  // Every node that reads `from` reads `to` instead. Graph outputs stay.
  static void redirect_uses(Value* from, Value* to);
  // Restores topological order, moving as little as it can. Throws Error on a cycle.
  void sort();

 private:
  friend class Node;
  void insert(Node& node, Node* before);
  void detach(Node& node);
  void go_live();
  void renumber_around(Node& node);

  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<std::unique_ptr<Value>> values_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
  Node* parent_;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
  size_t size_ = 0;
  Mode mode_;
};

// Both visit nested graphs too. The visitor may erase the node that it is given.
void for_each_node(const Graph& graph, const std::function<void(Node&)>& visit);
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);

}  // namespace onnxvet::ir
