#include "passes/engine/patch.h"

#include <stdexcept>

#include "ir/copy.h"
#include "passes/engine/context.h"
#include "passes/engine/pattern.h"

namespace onnxvet::passes {
namespace {

// A draft reads live values without editing them, and only the driver acts on what a patch names.
template <class T>
T* editable(const T* constant) {
  return const_cast<T*>(constant);
}

Node& append(ir::Graph& draft, std::string op, const Inputs& inputs) {
  std::vector<Value*> values;
  values.reserve(inputs.size());
  for (const Value* value : inputs) values.push_back(editable(value));
  while (!values.empty() && !values.back()) values.pop_back();
  return draft.add_node(std::move(op), values);
}

int64_t first_opset_with_axes_input(std::string_view op) {
  return op == "Squeeze" || op == "Unsqueeze" || op == "ReduceSum" ? 13 : 18;
}

}  // namespace

Patch::Patch(Context& context, const Node& root) : Patch(context, root.graph()) { root_ = &root; }

Patch::Patch(Context& context, const ir::Graph& graph)
    : context_(&context), graph_(editable(&graph)), draft_(std::make_unique<ir::Graph>(ir::Graph::Mode::Draft)) {}

const Value* Patch::constant(ir::Tensor tensor) {
  // Inference adds the elements when a node reads it.
  const ir::Facts facts{.kind = ir::Kind::Tensor,
                        .dtype = tensor.dtype(),
                        .shape = ir::Shape(tensor.dims().begin(), tensor.dims().end())};
  Value* value = draft_->add_initializer({}, std::move(tensor));
  value->facts = facts;
  return value;
}

const Value* Patch::add(std::string_view op, const Inputs& inputs, ir::Attributes attributes) {
  return add_node(op, inputs, std::move(attributes), 1).output();
}

const Node& Patch::add_node(std::string_view op, const Inputs& inputs, ir::Attributes attributes, size_t output_count) {
  Operator parsed = Operator::parse(op);
  Node& node = append(*draft_, std::move(parsed.op), inputs);
  node.domain = std::move(parsed.domain);
  node.attributes = std::move(attributes);
  for (size_t i = 0; i < output_count; ++i) node.add_output({});
  context_->inference().infer(node);
  return node;
}

const Node& Patch::add_like(const Node& node, const Inputs& inputs, const ir::Attributes& changed) {
  Node& twin = append(*draft_, node.op, inputs);
  twin.domain = node.domain;
  twin.overload = node.overload;
  twin.attributes = node.attributes;
  twin.extra = node.extra;
  for (const ir::Attribute& attribute : changed) twin.set_attribute(attribute.name, attribute.value);
  ir::ValueMap map;
  for (const ir::Subgraph& body : node.subgraphs()) {
    ir::copy_graph(*body.graph, twin.add_subgraph(body.attribute, body.in_list, body.extra), map);
  }
  for (const Value* output : node.outputs()) {
    if (output) {
      twin.add_output({});
    } else {
      twin.add_omitted_output();
    }
  }
  context_->inference().infer(twin);
  return twin;
}

const Value* Patch::add_with_axes(std::string_view op, const Value* data, const ir::Ints& axes, ir::Attributes more) {
  if (context_->opset() >= first_opset_with_axes_input(op)) return add(op, {data, ints(axes)}, std::move(more));
  if (!axes.empty()) more.push_back({"axes", axes});
  return add(op, {data}, std::move(more));
}

Patch& Patch::replace(const Value* old, const Value* replacement) {
  if (!old || !replacement) throw std::logic_error("a patch replaces, or is to use, a value that does not exist");
  if (old != replacement) replacements_.push_back({editable(old), editable(replacement)});
  return *this;
}

Patch& Patch::replace(const Node& old, const Node& replacement) {
  for (const Value* output : old.outputs()) {
    if (output && output->is_used()) replace(output, replacement.output(output->index()));
  }
  return *this;
}

Patch& Patch::remove(const Node& node) {
  removals_.push_back(editable(&node));
  return *this;
}

Patch& Patch::remove(const Value* initializer) {
  dropped_.push_back(editable(initializer));
  return *this;
}

Patch& Patch::assume(std::string condition) {
  assumptions_.push_back(std::move(condition));
  return *this;
}

void Patch::infer_draft() {
  for (Node& node : *draft_) context_->inference().infer(node);
}

}  // namespace onnxvet::passes
