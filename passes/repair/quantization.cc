#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/builders.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

using ir::MatMulInteger;
using ir::Quantization;

constexpr int64_t kLongestAxis = 1 << 20;  // whose positions a repair stores in the model

// Float holds every 8-bit number and every difference of two exactly.
Rewrite write_out_blocks(const Match& match) {
  const Node& node = match.root();
  const std::optional<int64_t> axis = ir::read_axis(node, 1);
  const int64_t length = axis ? ir::fixed_size(*node.input(0), *axis).value_or(0) : 0;
  if (length < 1 || length > kLongestAxis || !node.input(Quantization::kScale)) return decline_aloud(kNotFixed);
  ir::Ints blocks = ir::first_numbers(length);
  for (int64_t& position : blocks) position /= node.int_or("block_size", 1);
  Patch patch = match.patch();
  const Value* block_of = patch.ints(blocks);
  const auto repeated = [&](const Value* value) {
    return patch.add("Gather", {add_cast(patch, value, ir::DType::Float32), block_of}, {{"axis", *axis}});
  };
  const ir::DType type = node.output()->dtype();
  const Value* result = add_cast(patch, node.input(0), ir::DType::Float32);
  if (node.is("DequantizeLinear")) {
    if (node.input(Quantization::kZeroPoint))
      result = patch.add("Sub", {result, repeated(node.input(Quantization::kZeroPoint))});
    result = patch.add("Mul", {result, repeated(node.input(Quantization::kScale))});
  } else {
    result = patch.add("Round", {patch.add("Div", {result, repeated(node.input(Quantization::kScale))})});
    if (node.input(Quantization::kZeroPoint))
      result = patch.add("Add", {result, repeated(node.input(Quantization::kZeroPoint))});
    const double lowest = type == ir::DType::Int8 ? -128 : 0;
    result = patch.add(
        "Clip", {result, patch.scalar(ir::DType::Float32, lowest), patch.scalar(ir::DType::Float32, lowest + 255)});
  }
  return patch.replace(node.output(), add_cast(patch, result, type));
}

// (a - p)(b - q) = (a - p) b - q times the sum of each row of (a - p).
Rewrite subtract_zero_points(const Match& match) {
  const Node& node = match.root();
  const int64_t rank = ir::input_rank(node).value_or(0);
  if (rank < 2 || ir::input_rank(node, MatMulInteger::kRight).value_or(0) < 2)
    return decline_aloud("its operands are not known to be matrices");
  Patch patch = match.patch();
  const Value* product = patch.add(
      "MatMulInteger",
      {node.input(MatMulInteger::kLeft), node.input(MatMulInteger::kRight), node.input(MatMulInteger::kLeftZeroPoint)});
  const Value* left = add_cast(patch, node.input(MatMulInteger::kLeft), ir::DType::Int32);
  if (node.input(MatMulInteger::kLeftZeroPoint))
    left = patch.add("Sub", {left, add_cast(patch, node.input(MatMulInteger::kLeftZeroPoint), ir::DType::Int32)});
  const Value* sums = patch.add_with_axes("ReduceSum", left, {rank - 1});
  const Value* excess =
      patch.add("Mul", {sums, add_cast(patch, node.input(MatMulInteger::kRightZeroPoint), ir::DType::Int32)});
  return patch.replace(node.output(), patch.add("Sub", {product, excess}));
}

Rewrite quantize_as_row(const Match& match) {
  const Node& node = match.root();
  Patch patch = match.patch();
  Inputs inputs = inputs_of(node);
  inputs[0] = patch.add_with_axes("Unsqueeze", inputs[0], {0});
  const Value* row = patch.add_like(node, inputs, {{"axis", int64_t{1}}}).output();
  if (ir::bits_of(inputs[0]->dtype()) < 8 || ir::bits_of(row->dtype()) < 8)
    return decline_aloud("the provider cannot reshape a tensor of 4 bits");
  return patch.replace(node.output(), patch.add_with_axes("Squeeze", row, {0}));
}

}  // namespace

void add_quantization_repairs(Repairs& repairs) {
  repairs.push_back({"quantize-row",
                     "Quantize a vector that has a scale for each element as a matrix of one row",
                     "QuantizeLinear|DequantizeLinear",
                     {"quantize-vector"},
                     quantize_as_row});
  repairs.push_back({"quantize-blocks",
                     "Write blocked quantization of an 8-bit type as arithmetic",
                     "QuantizeLinear|DequantizeLinear",
                     {"quantize-blocks"},
                     write_out_blocks,
                     true});
  repairs.push_back({"zero-points",
                     "Subtract a MatMulInteger's zero points for each column after the product",
                     "MatMulInteger",
                     {"matmulinteger-zero-point"},
                     subtract_zero_points});
}

}  // namespace onnxvet::passes::repair
