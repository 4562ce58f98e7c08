#include <cmath>

#include "runtime/cuda/kernels/matmul.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/rows.h"
#include "runtime/cuda/ops/attributes.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

// A parameter of the whole tensor, or one for each index of `axis`.
Tensor along(const Tensor& parameter, int64_t axis, const Tensor& x) {
  if (!parameter || parameter.rank() > 1) return parameter;
  return parameter.reshaped(parameter.count() == 1 ? Dims{} : along_axis(parameter.count(), axis, x.rank()));
}

// The scale or zero point of QuantizeLinear or DequantizeLinear, made to broadcast to the input.
Tensor parameter_of(const Call& call, size_t index) {
  const Tensor& x = call.input(0);
  const int64_t axis = call.int_or("axis", 1);
  const int64_t block = call.int_or("block_size", 0);
  if (block <= 0 || !call.has(index) || call.input(index).count() == 1) return along(call.optional(index), axis, x);
  return gather(call.input(index), apply(Op::Div, iota({x.dim(axis)}), Tensor::integer(block)), axis);
}

Tensor minus_zero_point(const Tensor& x, const Tensor& zero_point, DType dtype) {
  return zero_point ? apply(Op::Sub, cast(x, dtype), zero_point) : cast(x, dtype);
}

Tensor round_to(DType dtype, const Tensor& quotients, const Tensor& zero_point) {
  support_only(ir::is_integer(dtype) && ir::bits_of(dtype) <= 16, "a type other than the integers of 8 and 16 bits");
  const float span = std::ldexp(1.0F, ir::bits_of(dtype));
  const float lowest = ir::is_unsigned(dtype) ? 0 : -span / 2;
  const Tensor shifted = plus(apply(Op::Round, cast(quotients, DType::Float32)), zero_point);
  return cast(apply({Op::Clip, lowest, lowest + span - 1}, shifted), dtype);
}

void quantize(const Call& call) {
  const DType precision = call.dtype_or("precision", call.input(1).dtype());
  const DType dtype = call.has(2) ? call.input(2).dtype() : call.dtype_or("output_dtype", DType::UInt8);
  const Tensor quotients = apply(Op::Div, cast(call.input(0), precision), cast(parameter_of(call, 1), precision));
  call.give(round_to(dtype, quotients, parameter_of(call, 2)));
}

void dequantize(const Call& call) {
  const Tensor steps = minus_zero_point(call.input(0), parameter_of(call, 2), DType::Float32);
  call.give(cast(apply(Op::Mul, steps, parameter_of(call, 1)), call.dtype_or("output_dtype", call.input(1).dtype())));
}

void quantize_dynamically(const Call& call) {
  const Tensor& x = call.input(0);
  const auto bound = [&](Op op) {
    return apply(op, reduce(op, x, counting(0, x.rank())).reshaped({}), Tensor::real(0));
  };
  const Tensor lowest = bound(Op::Min);
  const Tensor span = apply(Op::Sub, bound(Op::Max), lowest);
  const Tensor scale = where(apply(Op::Not, span), Tensor::real(1), apply(Op::Div, span, Tensor::real(255)));
  const Tensor zero_point = round_to(DType::UInt8, apply(Op::Div, apply(Op::Neg, lowest), scale), {});
  call.give(round_to(DType::UInt8, apply(Op::Div, x, scale), zero_point));
  call.give(1, scale);
  call.give(2, zero_point);
}

// Both sum in double, which holds these integers exactly.
Tensor integer_product(const Tensor& a, const Tensor& a_zero, const Tensor& b, const Tensor& b_zero) {
  return matmul(minus_zero_point(a, along(a_zero, -2, a), DType::Float64),
                minus_zero_point(b, along(b_zero, -1, b), DType::Float64), {});
}

Tensor integer_convolution(const Call& call, const Tensor& x_zero, const Tensor& w, const Tensor& w_zero) {
  const Tensor& x = call.input(0);
  Convolution how = read_convolution(call, x.dims(), w.dims());
  how.window = without_negative_pads(how.window);
  return convolve_directly(minus_zero_point(x, along(x_zero, 1, x), DType::Float64),
                           minus_zero_point(w, along(w_zero, 0, w), DType::Float64), how);
}

void matmul_integer(const Call& call) {
  call.give(cast(integer_product(call.input(0), call.optional(2), call.input(1), call.optional(3)), DType::Int32));
}

void conv_integer(const Call& call) {
  call.give(cast(integer_convolution(call, call.optional(2), call.input(1), call.optional(3)), DType::Int32));
}

// The inputs of a QLinear operator: value, scale and zero point of each operand, then the result's scale and zero
// point.
void requantize(const Call& call, const Tensor& sums, int64_t first_axis, int64_t second_axis) {
  const Tensor first_scale = widen(along(call.input(1), first_axis, sums));
  const Tensor scales = apply(Op::Mul, first_scale, along(call.input(4), second_axis, sums));
  const Tensor factor = apply(Op::Div, scales, call.input(6).reshaped({}));
  const Tensor quotients = apply(Op::Mul, cast(sums, DType::Float32), factor);
  call.give(round_to(call.input(7).dtype(), quotients, call.input(7).reshaped({})));
}

void qlinear_matmul(const Call& call) {
  requantize(call, integer_product(call.input(0), call.input(2), call.input(3), call.input(5)), -2, -1);
}

void qlinear_conv(const Call& call) {
  const Tensor sums = integer_convolution(call, call.input(2), call.input(3), call.input(5));
  requantize(call, plus(sums, along(call.optional(8), 1, sums)), 1, 1);
}

}  // namespace

Operators quantization_operators() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", quantize_dynamically},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize},
  };
}

}  // namespace onnxvet::cuda
