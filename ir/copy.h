#pragma once

#include <span>
#include <unordered_map>

#include "ir/model.h"

namespace onnxvet::ir {

// From original values to their copies. A value that is not in it stands for itself.
using ValueMap = std::unordered_map<const Value*, Value*>;

// No copy here duplicates a weight. Names, facts and origins are kept.
Model copy_model(const Model& model);
// Appends a copy of `node`, with its subgraphs, and maps its outputs.
Node& copy_node(const Node& node, Graph& into, ValueMap& map);
// Appends the initializers that are not mapped yet, and all nodes. Inputs and outputs are the caller's business.
void copy_body(const Graph& from, Graph& into, ValueMap& map);
// Copies inputs, body and outputs into an empty graph.
void copy_graph(const Graph& from, Graph& into, ValueMap& map);

// A model of its own that runs `nodes` (in this order) and gives `outputs`. Constants that they read become its
// initializers, and other values its inputs, under their own names and declared from their facts.
Model extract(const Model& model, std::span<const Node* const> nodes, std::span<const Value* const> outputs);

}  // namespace onnxvet::ir
