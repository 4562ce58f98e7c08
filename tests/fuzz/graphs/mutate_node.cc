#include <algorithm>

#include "ir/schema/schema.h"
#include "support/text.h"
#include "tests/fuzz/graphs/sample.h"

// Turns a match of some rule into a near miss, by changing one node or one of its constants.
namespace onnxvet::fuzz {
namespace {

constexpr int64_t kLargestMutated = 4096;

int64_t nearby(int64_t number, Dice& dice) {
  constexpr int64_t kLimit = 1 << 20;
  if (number > kLimit || number < -kLimit) return dice.between(-3, 3);
  return dice.pick({number + 1, number - 1, -number, int64_t{0}, int64_t{1}, int64_t{-1}, number * 2});
}

double nearby(double number, Dice& dice) {
  return dice.pick({number * 1.01, number + 0.5, -number, 0.0, 1.0, number * 2});
}

void change_list(Ints& list, Dice& dice) {
  if (list.empty()) return;
  int64_t& element = list[dice.between(0, std::ssize(list) - 1)];
  if (dice.one_in(3)) {
    std::swap(element, list[dice.between(0, std::ssize(list) - 1)]);
  } else {
    element = nearby(element, dice);
  }
}

// What ONNX Runtime tolerates, but ONNX does not define, proves nothing.
bool is_flag(std::string_view name) {
  return name.starts_with("trans") || name == "keepdims" || name == "ceil_mode" || name == "count_include_pad" ||
         name == "allowzero" || name == "noop_with_empty_axes" || name == "fmod" || name == "is_causal" ||
         name == "interleaved" || name == "upper" || name == "largest" || name == "select_last_index" ||
         name == "exclusive" || name == "reverse";
}

void change_attribute(Node& node, Dice& dice) {
  if (node.attributes.empty()) return;
  ir::Attribute& attribute = node.attributes[dice.between(0, std::ssize(node.attributes) - 1)];
  if (dice.one_in(5)) return node.remove_attribute(std::string(attribute.name));
  if (auto* number = std::get_if<int64_t>(&attribute.value)) {
    if (is_flag(attribute.name)) *number = *number == 0 ? 1 : 0;
    if (attribute.name == "to") *number = dice.pick({1, 6, 7, 9, 11});
    if (attribute.name == "axis" || attribute.name == "start" || attribute.name == "end")
      *number = nearby(*number, dice);
  } else if (auto* real = std::get_if<float>(&attribute.value)) {
    *real = static_cast<float>(nearby(double{*real}, dice));
  } else if (auto* list = std::get_if<Ints>(&attribute.value); list && attribute.name != "kernel_shape") {
    change_list(*list, dice);
  }
}

void add_attribute(Node& node, Dice& dice, int64_t opset) {
  const ir::OperatorSchema* schema = node.domain.empty() ? ir::find_schema(node.op, opset) : nullptr;
  if (!schema || schema->attributes.empty()) return;
  std::vector<ir::FormalAttribute> formals = schema->attributes;
  std::ranges::sort(formals, {}, &ir::FormalAttribute::name);  // ONNX keeps them in a hash table
  const auto& [name, fallback] = dice.pick(formals);
  const int64_t spatial = node.input(0) ? std::max<int64_t>(node.input(0)->rank().value_or(0) - 2, 0) : 0;
  if (is_flag(name)) node.set_attribute(name, dice.between(0, 1));
  if (name == "axis" || name == "start" || name == "end") node.set_attribute(name, dice.between(-3, 2));
  if (name == "auto_pad" && !node.find_attribute("pads"))
    node.set_attribute(name, dice.pick({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  if (name == "mode" && node.is("Pad")) node.set_attribute(name, dice.pick({"edge", "reflect"}));
  if (name == "mode" && node.is("DepthToSpace")) node.set_attribute(name, dice.pick({"DCR", "CRD"}));
  if (name == "approximate") node.set_attribute(name, "tanh");
  if (fallback && std::holds_alternative<float>(*fallback))
    node.set_attribute(name, static_cast<float>(dice.real(0, 2)));
  if (spatial > 0 && !node.find_attribute("auto_pad") && (name == "pads" || name == "strides" || name == "dilations")) {
    Ints list(name == "pads" ? 2 * spatial : spatial);
    for (int64_t& element : list) element = dice.between(0, 1) + (name == "pads" ? 0 : 1);
    node.set_attribute(name, list);
  }
}

void change_operator(Node& node, Dice& dice) {
  static constexpr std::string_view kFamilies[] = {
      "Add Sub Mul Div Max Min",
      "Relu Sigmoid Tanh Neg Abs Erf Sqrt Exp Softplus Identity Reciprocal Log",
      "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare",
      "Softmax LogSoftmax",
      "MaxPool AveragePool",
      "Conv ConvTranspose",
      "Equal Less Greater LessOrEqual GreaterOrEqual",
      "And Or Xor",
      "Squeeze Unsqueeze",
      "Reshape Expand",
      "ArgMax ArgMin",
      "GlobalAveragePool GlobalMaxPool",
  };
  for (const std::string_view family : kFamilies) {
    const std::vector<std::string> ops = split(family, ' ');
    if (!node.domain.empty() || std::ranges::find(ops, node.op) == ops.end()) continue;
    node.op = dice.pick(ops);
    return;
  }
}

Tensor with_other_elements(const Tensor& tensor, Dice& dice) {
  if (tensor.dtype() == DType::Bool) return dice.tensor(DType::Bool, tensor.dims());
  if (!ir::is_float(tensor.dtype())) {
    Ints elements = tensor.ints();
    change_list(elements, dice);
    return Tensor::from_ints(tensor.dtype(), tensor.dims(), elements);
  }
  if (dice.one_in(4)) return Tensor::filled(tensor.dtype(), tensor.dims(), dice.pick({0.0, 1.0, -1.0}));
  std::vector<double> elements = tensor.doubles();
  double& element = elements[dice.between(0, tensor.count() - 1)];
  element = nearby(element, dice);
  return Tensor::from_doubles(tensor.dtype(), tensor.dims(), elements);
}

// The same elements, to be broadcast along other axes.
Tensor with_other_shape(const Tensor& tensor, Dice& dice) {
  Ints dims = tensor.dims();
  const auto unit = std::ranges::find(dims, 1);
  if (unit != dims.end() && dice.one_in(2)) {
    dims.erase(unit);
  } else {
    dims.insert(dice.one_in(2) ? dims.begin() : dims.end(), dice.between(1, 2), 1);
  }
  return tensor.reshaped(dims);
}

void change_constant(Node& node, const Workbench& bench) {
  std::vector<size_t> places;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Tensor* tensor = node.constant_input(i);
    if (tensor && ir::is_numeric(tensor->dtype()) && tensor->count() > 0 && tensor->count() <= kLargestMutated) {
      places.push_back(i);
    }
  }
  if (places.empty()) return change_attribute(node, bench.dice);
  const size_t place = bench.dice.pick(places);
  const Tensor& tensor = *node.constant_input(place);
  const std::vector<std::string> broadcasting =
      split("Add Sub Mul Div Pow Max Min Where Equal Less Greater MatMul PRelu", ' ');
  const bool reshapes = std::ranges::find(broadcasting, node.op) != broadcasting.end() && bench.dice.one_in(2);
  node.set_input(
      place, bench.constant(reshapes ? with_other_shape(tensor, bench.dice) : with_other_elements(tensor, bench.dice)));
}

void swap_inputs(Node& node, Dice& dice) {
  if (node.inputs().size() < 2) return;
  Values inputs(node.inputs().begin(), node.inputs().end());
  const size_t first = dice.between(0, std::ssize(inputs) - 2);
  if (!inputs[first] || !inputs[first + 1] || inputs[first]->dtype() != inputs[first + 1]->dtype()) return;
  std::swap(inputs[first], inputs[first + 1]);
  node.set_inputs(inputs);
}

}  // namespace

void mutate_node(const Workbench& bench) {
  std::vector<Node*> nodes;
  ir::for_each_node(bench.graph(), [&](Node& node) {
    // Bad scales in a branch that is not taken would pass for a valid model.
    if (node.subgraphs().empty() && !(node.graph().parent() && (node.is("Resize") || node.is("Upsample"))))
      nodes.push_back(&node);
  });
  if (nodes.empty()) return;
  Node& node = *bench.dice.pick(nodes);
  switch (bench.dice.between(0, 7)) {
    case 0:
      return change_attribute(node, bench.dice);
    case 1:
    case 2:
      return add_attribute(node, bench.dice, bench.opset());
    case 3:
      return change_operator(node, bench.dice);
    case 4:
      return swap_inputs(node, bench.dice);
    default:
      return change_constant(node, bench);
  }
}

}  // namespace onnxvet::fuzz
