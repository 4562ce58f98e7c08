#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "passes/common/fresh_names.h"
#include "passes/engine/context.h"
#include "support/text.h"

namespace onnxvet::passes::opset {

using ir::DType;
using ir::Ints;
using ir::Node;
using ir::Tensor;
using ir::Value;
using Values = std::vector<Value*>;

// Adapters write their new nodes for this opset, whatever the target. Those nodes are then converted in their turn.
inline constexpr int64_t kHelperOpset = 18;

// Why a node has no equal in the target opset.
class Unconvertible : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw Unconvertible(text(pattern, std::forward<Args>(arguments)...));
}

// What all nodes of one conversion share.
struct Workspace {
  ir::Model& model;
  Context& context;
  int64_t target;
  FreshNames names;
  bool in_function = false;  // a function's body has neither facts nor initializers
};

// A node and the opset that it is written for.
struct Pending {
  Node* node;
  int64_t opset;
};

// One node under conversion. An adapter edits it in place, or builds its equal and replaces it.
// What asks for something that is not there, or not known, refuses.
class Site {
 public:
  Site(Workspace& workspace, Node& converted, int64_t written_for)
      : node(converted), opset(written_for), workspace_(workspace) {}

  Node& node;
  int64_t opset;  // that `node` is written for at the moment

  int64_t target() const { return workspace_.target; }
  Value* input(size_t index) const;
  DType dtype(size_t index = 0) const;
  const ir::Shape& shape(size_t index = 0) const;
  int64_t rank(size_t index = 0) const { return static_cast<int64_t>(shape(index).size()); }
  // `axis` of the first input, counted from the front.
  int64_t positive(int64_t axis) const;
  // The input's value, if it is a constant or is computed from small ones.
  std::optional<Tensor> known(size_t index) const;
  Tensor required(size_t index, std::string_view role) const;
  bool uses_output(size_t index) const { return node.output(index) && node.output(index)->is_used(); }

  std::string fresh_name(const std::string& op);
  Value* constant(Tensor tensor);
  Value* ints(const Ints& list) { return constant(Tensor::list(list)); }
  Value* scalar(DType type, double number) { return constant(Tensor::scalar(type, number)); }
  Value* add(const std::string& op, const Values& inputs, ir::Attributes attributes = {});
  Node& add_node(int64_t written_for, const std::string& op, const Values& inputs, ir::Attributes attributes,
                 size_t output_count = 1);
  // Copies a graph's nodes here, reading `inputs`, and returns its outputs.
  Values add_body(int64_t written_for, const ir::Graph& body, std::span<Value* const> inputs);

  Value* cast(Value* value, DType type);
  Value* slice(Value* value, int64_t axis, int64_t start, int64_t end);
  // The size of one axis, as a list of one.
  Value* size_of(Value* value, int64_t axis);

  void keep_inputs(size_t count);
  // Output `index` of the node turns into `make(it)`. New nodes lie after the node from here on.
  void wrap_output(size_t index, DType inner_type, const std::function<Value*(Value*)>& make);
  // The new values take over the outputs' readers and names, and the node goes.
  void replace(const Values& replacements);

  const std::vector<Pending>& added() const { return added_; }

 private:
  Node* insertion_point() const { return wrapping_ ? successor_ : &node; }
  void adopt(Node& added, int64_t written_for);
  void hand_over(Value* old, Value* replacement);

  Workspace& workspace_;
  std::vector<Pending> added_;
  bool wrapping_ = false;
  Node* successor_ = nullptr;
};

// The value of a constant in any of its forms, or of a short computation on small constants.
std::optional<Tensor> known_value(const Value& value);

}  // namespace onnxvet::passes::opset
