#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxvet::passes {

class Context;
using ir::Node;
using ir::Value;

using Inputs = std::vector<const Value*>;

// A proposed rewrite of one graph: new nodes, and which values they replace. Building it leaves the model
// untouched. When it is applied, whatever it leaves unused is removed, and the driver keeps the order of nodes
// and the names of graph outputs. New values have their facts at once.
class Patch {
 public:
  // `root` is the node that the rule matched.
  Patch(Context& context, const Node& root);
  // For a rule that looks at a whole graph.
  Patch(Context& context, const ir::Graph& graph);

  const Value* constant(ir::Tensor tensor);
  const Value* ints(const ir::Ints& list) { return constant(ir::Tensor::list(list)); }
  const Value* scalar(ir::DType dtype, double value) { return constant(ir::Tensor::scalar(dtype, value)); }

  // Adds a node and returns its output. `op` may have a domain in front: "com.microsoft.FusedConv".
  // A null input is an omitted one; trailing ones are cut off.
  const Value* add(std::string_view op, const Inputs& inputs, ir::Attributes attributes = {});
  const Node& add_node(std::string_view op, const Inputs& inputs, ir::Attributes attributes, size_t output_count);
  // A node like `node` (operator, attributes, outputs) with other inputs, and with `changed` attributes set.
  const Node& add_like(const Node& node, const Inputs& inputs, const ir::Attributes& changed = {});
  // Adds an operator that takes `axes` as an attribute or as an input, whichever the opset wants:
  // Squeeze, Unsqueeze and the Reduce family.
  const Value* add_with_axes(std::string_view op, const Value* data, const ir::Ints& axes, ir::Attributes more = {});

  // Every reader of `old`, which belongs to this graph, gets the equal value `replacement`.
  Patch& replace(const Value* old, const Value* replacement);
  // Replaces each used output of `old` by the same output of `replacement`.
  Patch& replace(const Node& old, const Node& replacement);
  // Removes a node whose outputs are unused, or an unused initializer.
  Patch& remove(const Node& node);
  Patch& remove(const Value* initializer);
  // Tells that the patch is right only for inputs that meet `condition`: a sentence without its full stop. The report
  // lists it once for all patches that use the same words, so it should name no node.
  Patch& assume(std::string condition);

  // For rules that copy bodies with ir/copy.h: edit the draft, then call `infer_draft`.
  ir::Graph& draft() { return *draft_; }
  void infer_draft();

  struct Replacement {
    Value* old;
    Value* replacement;
  };
  const ir::Graph& draft() const { return *draft_; }
  ir::Graph& graph() const { return *graph_; }
  const Node* root() const { return root_; }
  const std::vector<Replacement>& replacements() const { return replacements_; }
  const std::vector<Node*>& explicit_removals() const { return removals_; }
  const std::vector<Value*>& dropped_initializers() const { return dropped_; }
  const std::vector<std::string>& assumptions() const { return assumptions_; }

 private:
  Context* context_;
  ir::Graph* graph_;
  const Node* root_ = nullptr;
  std::unique_ptr<ir::Graph> draft_;
  std::vector<Replacement> replacements_;
  std::vector<Node*> removals_;
  std::vector<Value*> dropped_;
  std::vector<std::string> assumptions_;
};

}  // namespace onnxvet::passes
