#include "passes/opset/site.h"

#include <algorithm>
#include <utility>

#include "ir/copy.h"

namespace onnxvet::passes::opset {

Value* Site::input(size_t index) const {
  if (!node.input(index)) refuse("its input {} is missing", index);
  return node.input(index);
}

DType Site::dtype(size_t index) const {
  if (input(index)->dtype() == DType::Undefined) refuse("the type of '{}' is not known", input(index)->name);
  return input(index)->dtype();
}

const ir::Shape& Site::shape(size_t index) const {
  if (!input(index)->shape()) refuse("the rank of '{}' is not known", input(index)->name);
  return *input(index)->shape();
}

int64_t Site::positive(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) refuse("it has no axis {}", axis);
  return axis < 0 ? axis + rank() : axis;
}

std::optional<Tensor> Site::known(size_t index) const {
  std::optional<Tensor> tensor = node.input(index) ? known_value(*node.input(index)) : std::nullopt;
  return tensor && ir::is_numeric(tensor->dtype()) ? tensor : std::nullopt;
}

Tensor Site::required(size_t index, std::string_view role) const {
  std::optional<Tensor> tensor = known(index);
  if (!tensor) refuse("its {} must be constant", role);
  return *std::move(tensor);
}

Value* Site::constant(Tensor tensor) {
  const ir::Facts facts{.kind = ir::Kind::Tensor,
                        .dtype = tensor.dtype(),
                        .shape = ir::Shape(tensor.dims().begin(), tensor.dims().end())};
  Value* value = add("Constant", {}, {{"value", std::move(tensor)}});
  if (!value->shape()) value->facts = facts;
  return value;
}

Value* Site::add(const std::string& op, const Values& inputs, ir::Attributes attributes) {
  return add_node(kHelperOpset, op, inputs, std::move(attributes)).output();
}

Node& Site::add_node(int64_t written_for, const std::string& op, const Values& inputs, ir::Attributes attributes,
                     size_t output_count) {
  Node& added = node.graph().add_node(op, inputs, insertion_point());
  added.attributes = std::move(attributes);
  for (size_t i = 0; i < output_count; ++i) added.add_output(fresh_name(op));
  adopt(added, written_for);
  return added;
}

Values Site::add_body(int64_t written_for, const ir::Graph& body, std::span<Value* const> inputs) {
  ir::ValueMap map;
  for (size_t i = 0; i < body.inputs().size(); ++i) map[body.inputs()[i]] = i < inputs.size() ? inputs[i] : nullptr;
  const auto rename = [&](std::span<Value* const> values, const std::string& op) {
    for (Value* value : values) {
      if (value) value->name = fresh_name(op);
    }
  };
  for (const Node& original : body) {
    Node& copy = ir::copy_node(original, node.graph(), map);
    node.graph().move_before(copy, insertion_point());
    rename(copy.outputs(), copy.op);
    for (const ir::Subgraph& subgraph : copy.subgraphs()) {
      ir::for_each_graph(*subgraph.graph, [&](const ir::Graph& inner) {
        rename(inner.inputs(), copy.op);
        for (const Node& nested : inner) rename(nested.outputs(), nested.op);
      });
    }
    adopt(copy, written_for);
  }
  Values outputs;
  for (const Value* output : body.outputs()) outputs.push_back(map.at(output));
  return outputs;
}

Value* Site::cast(Value* value, DType type) {
  if (value->dtype() == type) return value;
  Value* result = add("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
  result->facts.dtype = type;
  return result;
}

Value* Site::slice(Value* value, int64_t axis, int64_t start, int64_t end) {
  return add("Slice", {value, ints({start}), ints({end}), ints({axis})});
}

Value* Site::size_of(Value* value, int64_t axis) {
  return slice(add("Shape", {value}), 0, axis, axis == -1 ? INT64_MAX : axis + 1);
}

void Site::keep_inputs(size_t count) { node.set_inputs(node.inputs().first(std::min(count, node.inputs().size()))); }

void Site::wrap_output(size_t index, DType inner_type, const std::function<Value*(Value*)>& make) {
  Value* inner = node.output(index);
  if (!inner) return;
  if (!wrapping_) successor_ = node.next();
  wrapping_ = true;
  // Holds the readers while `make` adds readers of its own.
  Value* outer = node.graph().add_value({});
  hand_over(inner, outer);
  inner->facts.dtype = inner_type;
  hand_over(outer, make(inner));
}

void Site::replace(const Values& replacements) {
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (!uses_output(i)) continue;
    if (i >= replacements.size()) refuse("its output {} has no equal", i);
    Value* replacement = replacements[i];
    const bool is_new = !replacement->is_output() &&
                        std::any_of(added_.begin(), added_.end(),
                                    [&](const Pending& added) { return added.node == replacement->producer(); });
    hand_over(node.output(i), is_new ? replacement : add("Identity", {replacement}));
  }
  node.graph().erase(node);
}

std::string Site::fresh_name(const std::string& op) {
  return workspace_.names.take((node.output() ? node.output()->name : node.op) + "_" + op);
}

void Site::adopt(Node& added, int64_t written_for) {
  added.origins = node.origins;
  added_.push_back({&added, written_for});
  if (workspace_.in_function) return;
  workspace_.model.set_opset({}, written_for);
  workspace_.context.inference().infer(added);
}

void Site::hand_over(Value* old, Value* replacement) {
  ir::Graph::redirect_uses(old, replacement);
  node.graph().redirect_outputs(old, replacement);
  replacement->name = std::exchange(old->name, workspace_.names.take(old->name + "_" + node.op));
  replacement->declared = std::exchange(old->declared, std::nullopt);
  if (old->shape() || !replacement->shape()) replacement->facts = old->facts;
  old->facts.elements.reset();
}

}  // namespace onnxvet::passes::opset
