#include "ir/expand/builder.h"

namespace onnxvet::ir::expand {

Value* Builder::add(std::string op, const Values& inputs, Attributes attributes) {
  Node& node = graph_.add_node(std::move(op), inputs, before_);
  node.attributes = std::move(attributes);
  if (before_) node.origins = before_->origins;
  return node.add_output({});
}

Value* Builder::slice(Value* x, int64_t axis, int64_t start, int64_t end) {
  return add("Slice", {x, ints({start}), ints({end}), ints({axis})});
}

Value* Builder::unsqueeze(Value* x, const Ints& axes) {
  return opset_ < 13 ? add("Unsqueeze", {x}, {{"axes", axes}}) : add("Unsqueeze", {x, ints(axes)});
}

}  // namespace onnxvet::ir::expand
