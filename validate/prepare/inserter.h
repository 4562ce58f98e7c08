#pragma once

#include <functional>

#include "ir/model.h"

namespace onnxvet::validate {

// Adds nodes to a copy of a model that is made for one run. Their names cannot meet the model's own.
class Inserter {
 public:
  // In front of `before`, or at the end.
  explicit Inserter(ir::Graph& graph, ir::Node* before = nullptr) : graph_(graph), before_(before) {}

  ir::Value* add(std::string op, const std::vector<ir::Value*>& inputs, ir::Attributes attributes = {});
  ir::Value* constant(ir::Tensor tensor) { return add("Constant", {}, {{"value", std::move(tensor)}}); }
  ir::Value* cast(ir::Value* value, ir::DType to) { return add("Cast", {value}, {{"to", static_cast<int64_t>(to)}}); }

 private:
  ir::Graph& graph_;
  ir::Node* before_;
};

std::string fresh_name();
bool was_inserted(const ir::Node& node);

// All that read `value`, and the graph's outputs, get what `build` makes in its place. The value keeps its name, by
// which failures know an unnamed node.
void interpose(ir::Value& value, const std::function<ir::Value*(Inserter&)>& build);

// Those of subgraphs and function bodies too, in an order that a copy of the model shares.
std::vector<ir::Node*> all_nodes(const ir::Model& model);

ir::Model inferred_copy(const ir::Model& model);

}  // namespace onnxvet::validate
