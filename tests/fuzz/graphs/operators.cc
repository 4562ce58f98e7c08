#include <algorithm>

#include "tests/fuzz/graphs/sample.h"

// Random operators, with the arguments at which rewrites tend to go wrong: neutral, negative, empty and broadcast.
namespace onnxvet::fuzz {
namespace {

// A value and the choices that depend on its shape.
struct Operand {
  const Workbench& bench;
  Value* data;
  Dice& dice = bench.dice;
  int64_t rank = data->rank().value_or(0);

  int64_t any_axis(int64_t among) const {
    return among == 0 ? 0 : dice.between(bench.opset() < 11 ? 0 : -among, among - 1);
  }
  int64_t axis() const { return any_axis(rank); }
  // 1 where it is not a number, which broadcasts.
  int64_t size(int64_t at) const {
    return rank == 0 ? 1 : (*data->shape())[at < 0 ? at + rank : at].number().value_or(1);
  }

  Ints some_axes(int64_t among) const {
    Ints axes = dice.permutation(among);
    axes.resize(dice.between(std::min<int64_t>(among, 1), std::min<int64_t>(among, 2)));
    for (int64_t& one : axes) one -= bench.opset() >= 11 && dice.one_in(2) ? among : 0;
    return axes;
  }

  Value* scalar(double value) const { return bench.constant(Tensor::scalar(data->dtype(), value)); }

  Value* broadcast_constant() const {
    Ints dims;
    if (dice.one_in(12)) dims.push_back(dice.between(1, 2));
    const int64_t full_axis = dice.between(-1, rank - 1);
    for (int64_t at = dims.empty() ? dice.between(0, rank) : 0; at < rank; ++at) {
      dims.push_back(at == full_axis || dice.one_in(5) ? size(at) : 1);
    }
    if (dice.one_in(2)) return bench.constant(dice.tensor(data->dtype(), dims));
    const double value = dice.pick({0.0, 1.0, 1.0, 2.0, ir::is_float(data->dtype()) ? 0.5 : 3.0, -1.0});
    return bench.constant(Tensor::filled(data->dtype(), dims, value));
  }

  Value* cast(Value* value, DType to) const { return bench.add("Cast", {value}, {{"to", static_cast<int64_t>(to)}}); }
  Value* shape() const { return bench.add("Shape", {data}); }
};

using Maker = Value* (*)(const Operand&);

Value* unary(const Operand& x) {
  if (!ir::is_float(x.data->dtype())) return x.bench.add(x.dice.pick({"Identity", "Neg", "Abs", "Sign"}), {x.data});
  return x.bench.add(x.dice.pick({"Relu", "Relu", "Identity", "Neg", "Abs", "Sigmoid", "Tanh", "LeakyRelu", "Dropout",
                                  "HardSigmoid", "Softplus", "Erf", "Floor"}),
                     {x.data});
}

Value* with_constant(const Operand& x) {
  Values operands{x.data, x.dice.one_in(8) ? x.data : x.broadcast_constant()};
  if (x.dice.one_in(3)) std::swap(operands[0], operands[1]);
  return x.bench.add(x.dice.pick({"Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min"}), operands);
}

Value* clip(const Operand& x) {
  const auto bound = [&] { return x.dice.one_in(4) ? nullptr : x.scalar(x.dice.pick({-1.0, 0.0, 0.5, 1.0, 6.0})); };
  return x.bench.add("Clip", {x.data, bound(), bound()});
}

Value* cast_and_back(const Operand& x) {
  const DType via = x.dice.pick({DType::Float64, DType::Float32, DType::Int64, DType::Int32, DType::Bool});
  return x.cast(x.cast(x.data, via), x.data->dtype());
}

Value* where(const Operand& x) {
  Value* condition = x.bench.add(x.dice.pick({"Less", "Greater", "Equal"}), {x.data, x.broadcast_constant()});
  if (x.dice.one_in(2)) condition = x.bench.add("Not", {condition});
  return x.bench.add("Where", {condition, x.data, x.broadcast_constant()});
}

Value* softmax(const Operand& x) {
  return x.bench.add(x.dice.pick({"Softmax", "LogSoftmax"}), {x.data}, {{"axis", x.axis()}});
}

Value* own_shape(const Operand& x) { return x.bench.add(x.dice.pick({"Reshape", "Expand"}), {x.data, x.shape()}); }

Value* transpose(const Operand& x) {
  if (x.rank == 0 || x.dice.one_in(8)) return x.bench.add("Transpose", {x.data});
  return x.bench.add("Transpose", {x.data}, {{"perm", x.dice.permutation(x.rank)}});
}

Value* reshape(const Operand& x) {
  Ints target;
  for (int64_t at = 0, kept = x.dice.between(0, x.rank); at < kept; ++at) {
    target.push_back(x.size(at) == 1 || x.dice.one_in(2) ? 0 : x.size(at));
  }
  if (x.dice.one_in(3)) target.push_back(x.dice.between(1, 2));
  target.push_back(-1);
  if (x.dice.one_in(4)) target.push_back(x.dice.between(1, 2));
  return x.bench.add("Reshape", {x.data, x.bench.ints(target)});
}

// The sizes of the value in another order, put together as exporters do it.
Value* computed_shape(const Operand& x) {
  Values sizes;
  for (const int64_t at : x.dice.permutation(x.rank)) {
    Value* index = x.bench.constant(Tensor::list({x.dice.one_in(3) ? at - x.rank : at}).reshaped({}));
    sizes.push_back(x.bench.add_with_axes("Unsqueeze", x.bench.add("Gather", {x.shape(), index}), {0}));
  }
  if (sizes.size() >= 2 && x.dice.one_in(2)) {
    sizes[sizes.size() - 2] = x.bench.add("Mul", {sizes[sizes.size() - 2], sizes.back()});
    sizes.pop_back();
  }
  if (sizes.empty() || x.dice.one_in(3)) sizes.push_back(x.bench.ints({x.dice.pick({1, -1})}));
  return x.bench.add("Concat", sizes, {{"axis", int64_t{0}}});
}

Value* computed_reshape(const Operand& x) {
  ir::Attributes attributes;
  if (x.bench.opset() >= 14 && x.dice.one_in(3)) attributes.push_back({"allowzero", int64_t{1}});
  return x.bench.add("Reshape", {x.data, computed_shape(x)}, attributes);
}

Value* size_arithmetic(const Operand& x) {
  Value* sizes = x.dice.one_in(2) ? x.shape() : computed_shape(x);
  for (int64_t steps = x.dice.between(0, 3); steps > 0; --steps) {
    Value* other = x.bench.ints({x.dice.pick({-3, -2, -1, 1, 2, 3})});
    sizes = x.bench.add(x.dice.pick({"Add", "Sub", "Mul", "Div", "Mod", "Max", "Min"}), {sizes, other});
  }
  return sizes;
}

Value* flatten(const Operand& x) { return x.bench.add("Flatten", {x.data}, {{"axis", x.axis()}}); }

Value* unsqueeze(const Operand& x) {
  Ints axes = x.some_axes(x.rank + 1);
  if (x.rank > 4) return x.data;
  return x.bench.add_with_axes("Unsqueeze", x.data, axes);
}

Value* squeeze(const Operand& x) {
  Ints axes;
  for (int64_t at = 0; at < x.rank; ++at) {
    if ((*x.data->shape())[at] == 1 && !x.dice.one_in(4)) axes.push_back(x.dice.one_in(2) ? at : at - x.rank);
  }
  return axes.empty() ? x.bench.add("Squeeze", {x.data}) : x.bench.add_with_axes("Squeeze", x.data, axes);
}

Value* slice(const Operand& x) {
  const Ints axes = x.some_axes(x.rank);
  Ints starts;
  Ints ends;
  Ints steps;
  for (const int64_t at : axes) {
    steps.push_back(x.dice.pick({1, 1, 1, 2, -1, -2}));
    starts.push_back(steps.back() > 0 ? x.dice.pick({0, 0, 1, -2, -9}) : x.dice.pick({-1, -1, 9, 1}));
    ends.push_back(steps.back() > 0 ? x.dice.pick<int64_t>({INT64_MAX, x.size(at), -1, 2, 9})
                                    : x.dice.pick<int64_t>({INT64_MIN, -9, 0}));
  }
  const Workbench& bench = x.bench;
  return bench.add("Slice", {x.data, bench.ints(starts), bench.ints(ends), bench.ints(axes), bench.ints(steps)});
}

Value* gather(const Operand& x) {
  const int64_t axis = x.axis();
  Ints indices(x.dice.between(1, 3));
  for (int64_t& index : indices) index = x.any_axis(x.size(axis));
  const Tensor list = Tensor::list(indices);
  return x.bench.add("Gather",
                     {x.data, x.bench.constant(indices.size() == 1 && x.dice.one_in(2) ? list.reshaped({}) : list)},
                     {{"axis", axis}});
}

Value* concat(const Operand& x) {
  Values parts{x.data};
  for (int64_t more = x.dice.between(0, 2); more > 0; --more) parts.push_back(x.dice.one_in(2) ? x.data : unary(x));
  return x.bench.add("Concat", parts, {{"axis", x.axis()}});
}

Value* split(const Operand& x) {
  const int64_t axis = x.axis();
  const int64_t first = x.dice.between(0, x.size(axis));
  Value* part = x.bench.add("Split", {x.data}, {{"axis", axis}});
  Node& node = *part->producer();
  const Ints sizes{first, x.size(axis) - first};
  if (x.bench.opset() < 13) {
    node.set_attribute("split", sizes);
  } else if (x.bench.opset() >= 18 && x.dice.one_in(2)) {
    node.set_attribute("num_outputs", int64_t{2});
  } else {
    node.set_input(1, x.bench.ints(sizes));
  }
  Values parts{part, node.add_output(x.bench.new_name())};
  if (x.dice.one_in(3)) std::swap(parts[0], parts[1]);
  return x.dice.one_in(2) ? parts[0] : x.bench.add("Concat", parts, {{"axis", axis}});
}

Value* pad(const Operand& x) {
  Ints pads(2 * x.rank);
  for (int64_t at = 0; at < std::ssize(pads); ++at)
    pads[at] = at % x.rank >= x.rank - 2 ? x.dice.pick({0, 0, 1, 1, 2, -1}) : 0;
  Values inputs{x.data, x.bench.ints(pads)};
  if (x.dice.one_in(3)) inputs.push_back(x.scalar(x.dice.pick({0.0, 1.0})));
  return x.bench.add("Pad", inputs, {{"mode", x.dice.pick({"constant", "constant", "edge"})}});
}

Value* expand(const Operand& x) {
  Ints target(x.dice.between(0, x.rank + 1));
  for (int64_t& size : target) size = x.dice.pick({1, 1, 1, 2});
  return x.bench.add(std::ssize(target) == x.rank && x.dice.one_in(2) ? "Tile" : "Expand",
                     {x.data, x.bench.ints(target)});
}

Value* reduce(const Operand& x) {
  return x.bench.add_with_axes(x.dice.pick({"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"}), x.data,
                               x.some_axes(x.rank), {{"keepdims", x.dice.between(0, 1)}});
}

Value* product(const Operand& x) {
  const int64_t columns = x.dice.between(1, 4);
  const Workbench& bench = x.bench;
  if (x.rank != 2 || x.dice.one_in(2)) {
    const Ints dims = x.dice.one_in(8) ? Ints{x.size(-1)} : Ints{x.size(-1), columns};
    return bench.add("MatMul", {x.data, bench.constant(x.dice.tensor(x.data->dtype(), dims))});
  }
  return bench.add("Gemm",
                   {x.data, bench.constant(x.dice.tensor(x.data->dtype(), {columns, x.size(1)})),
                    bench.constant(x.dice.tensor(x.data->dtype(), {x.dice.one_in(2) ? columns : 1}))},
                   {{"transB", int64_t{1}}, {"alpha", x.dice.pick({1.0F, 0.5F})}, {"beta", x.dice.pick({1.0F, 2.0F})}});
}

Value* window(const Operand& x) {
  if (x.rank < 3) return product(x);
  const auto each_axis = [&](int64_t times, int64_t low, int64_t high) {
    Ints list(times * (x.rank - 2));
    for (int64_t& element : list) element = x.dice.between(low, high);
    return list;
  };
  Ints kernel = each_axis(1, 1, 3);
  ir::Attributes attributes{{"kernel_shape", kernel}, {"strides", each_axis(1, 1, 2)}};
  if (x.dice.one_in(2)) attributes.push_back({"pads", each_axis(2, 0, 1)});
  if (x.dice.one_in(2)) {
    if (x.dice.one_in(3)) attributes.push_back({"ceil_mode", int64_t{1}});
    return x.bench.add(x.dice.pick({"MaxPool", "AveragePool"}), {x.data}, attributes);
  }
  const bool transposed = x.dice.one_in(4);
  const int64_t channels = x.dice.between(1, 3);
  kernel.insert(kernel.begin(), {transposed ? x.size(1) : channels, transposed ? channels : x.size(1)});
  Values inputs{x.data, x.bench.constant(x.dice.tensor(x.data->dtype(), kernel))};
  if (x.dice.one_in(2)) inputs.push_back(x.bench.constant(x.dice.tensor(x.data->dtype(), {channels})));
  return x.bench.add(transposed ? "ConvTranspose" : "Conv", inputs, attributes);
}

Value* batch_norm(const Operand& x) {
  if (x.rank < 2) return unary(x);
  const auto parameter = [&] { return x.bench.constant(x.dice.tensor(x.data->dtype(), {x.size(1)})); };
  Value* variance = x.bench.constant(Tensor::filled(x.data->dtype(), {x.size(1)}, x.dice.real(0.1, 2)));
  return x.bench.add("BatchNormalization", {x.data, parameter(), parameter(), parameter(), variance});
}

}  // namespace

Value* add_elementwise(const Workbench& bench, Value* data) {
  static constexpr Maker kMakers[] = {unary,         unary, unary,         with_constant, with_constant, with_constant,
                                      with_constant, clip,  cast_and_back, where,         own_shape,     batch_norm};
  return bench.dice.pick(kMakers)({bench, data});
}

Value* add_any_operator(const Workbench& bench, Value* data) {
  static constexpr Maker kMakers[] = {
      transpose, transpose, reshape, computed_reshape, size_arithmetic, flatten, unsqueeze,
      squeeze,   slice,     slice,   gather,           concat,          split,   pad,
      expand,    reduce,    product, window,           softmax};
  return bench.dice.one_in(3) ? add_elementwise(bench, data) : bench.dice.pick(kMakers)({bench, data});
}

}  // namespace onnxvet::fuzz
