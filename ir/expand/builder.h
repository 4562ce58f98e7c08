#pragma once

#include <vector>

#include "ir/graph.h"

namespace onnxvet::ir::expand {

using Values = std::vector<Value*>;

// Writes standard nodes as any opset from 11 on spells them.
class Builder {
 public:
  Builder(Graph& graph, Node* before, int64_t opset) : graph_(graph), before_(before), opset_(opset) {}

  Value* add(std::string op, const Values& inputs, Attributes attributes = {});
  Value* constant(Tensor tensor) { return graph_.add_initializer({}, std::move(tensor)); }
  Value* ints(const Ints& list) { return constant(Tensor::list(list)); }
  Value* integer(int64_t number) { return constant(Tensor::from_ints(DType::Int64, {}, Ints{number})); }
  Value* real(double number) { return constant(Tensor::scalar(DType::Float32, number)); }

  Value* cast(Value* x, DType type) { return add("Cast", {x}, {{"to", static_cast<int64_t>(type)}}); }
  Value* widen(Value* x) { return cast(x, DType::Float32); }
  Value* reshape(Value* x, const Ints& target) { return add("Reshape", {x, ints(target)}); }
  Value* transpose(Value* x, Ints perm) { return add("Transpose", {x}, {{"perm", std::move(perm)}}); }
  Value* concat(const Values& parts, int64_t axis) { return add("Concat", parts, {{"axis", axis}}); }
  Value* slice(Value* x, int64_t axis, int64_t start, int64_t end);
  Value* unsqueeze(Value* x, const Ints& axes);
  // A scalar.
  Value* size(Value* x, int64_t axis) { return add("Gather", {add("Shape", {x}), integer(axis)}); }
  // 0, 1, ..., count - 1
  Value* range(Value* count) { return add("Range", {integer(0), count, integer(1)}); }

 private:
  Graph& graph_;
  Node* before_;
  int64_t opset_;
};

// Each returns the node's outputs. For a form that it does not cover it adds nothing, and returns nothing.
using Expansion = Values (*)(Builder&, const Node&);
Values bias_split_gelu(Builder& builder, const Node& node);
Values channels_last_conv(Builder& builder, const Node& node);
Values gated_swish(Builder& builder, const Node& node);
Values group_norm(Builder& builder, const Node& node);
Values group_query_attention(Builder& builder, const Node& node);

}  // namespace onnxvet::ir::expand
