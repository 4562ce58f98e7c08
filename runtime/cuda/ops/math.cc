#include <cfloat>

#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

void unary(const Call& call, const Activation& function) { call.give(apply(function, call.input(0))); }

template <Op kOp>
void plain(const Call& call) {
  unary(call, {.op = kOp});
}

template <Op kOp>
void with_alpha(const Call& call) {
  unary(call, {.op = kOp, .alpha = call.float_or("alpha", kOp == Op::LeakyRelu ? 0.01F : 1)});
}

// Before opset 7, the second operand lines up with the first at `axis`.
Tensor second_operand(const Call& call) {
  const Tensor& b = call.input(1);
  if (!call.flag("broadcast") || !call.has_attribute("axis")) return b;
  const int64_t rank = call.input(0).rank();
  const int64_t trailing = rank - resolve_axis(call.int_or("axis", 0), rank) - b.rank();
  return b.reshaped(joined(b.dims(), Dims(std::max<int64_t>(trailing, 0), 1)));
}

void combine(const Call& call, Op op) {
  require(op == Op::Pow || call.input(0).dtype() == call.input(1).dtype(), "the inputs differ in type");
  call.give(apply(op, call.input(0), second_operand(call)));
}

template <Op kOp>
void binary(const Call& call) {
  combine(call, kOp);
}

template <Op kOp>
void mirrored(const Call& call) {
  call.give(apply(kOp, second_operand(call), call.input(0)));
}

Tensor fold(const Call& call, Op op) {
  Tensor result = call.input(0);
  for (size_t i = 1; i < call.input_count(); ++i) result = apply(op, result, call.input(i));
  return result;
}

template <Op kOp>
void variadic(const Call& call) {
  call.give(fold(call, kOp));
}

void average(const Call& call) {
  call.give(apply(Op::Div, fold(call, Op::Add), Tensor::real(static_cast<double>(call.input_count()))));
}

void prelu(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& slope = call.input(1);
  const bool per_channel = call.opset() < 7 && slope.rank() == 1 && x.rank() > 1 && slope.count() == x.dim(1);
  call.give(apply(Op::PRelu, x, per_channel ? slope.reshaped(along_axis(slope.count(), 1, x.rank())) : slope));
}

void clip(const Call& call) {
  if (call.opset() < 11) return unary(call, {Op::Clip, call.float_or("min", -FLT_MAX), call.float_or("max", FLT_MAX)});
  Tensor x = call.input(0);
  // An omitted bound is the type's limit, which holds infinities back.
  const auto bound = [&](Op op, size_t index, double sign) {
    if (call.has(index)) {
      x = apply(op, x, call.input(index).reshaped({}));
    } else if (ir::is_float(x.dtype())) {
      x = apply(op, x, Tensor::real(sign * ir::largest_finite(x.dtype()), x.dtype()));
    }
  };
  bound(Op::Max, 1, -1);
  bound(Op::Min, 2, 1);
  call.give(x);
}

void selu(const Call& call) {
  unary(call, {Op::Selu, call.float_or("alpha", 1.6732632F), call.float_or("gamma", 1.050701F)});
}

void hard_sigmoid(const Call& call) {
  unary(call, {Op::HardSigmoid, call.float_or("alpha", 0.2F), call.float_or("beta", 0.5F)});
}

void shrink(const Call& call) { unary(call, {Op::Shrink, call.float_or("lambd", 0.5F), call.float_or("bias", 0)}); }

void is_inf(const Call& call) {
  unary(call,
        {Op::IsInf, call.flag("detect_positive", true) ? 1.0F : 0, call.flag("detect_negative", true) ? 1.0F : 0});
}

Activation gelu_of(const Call& call) {
  return {call.string_or("approximate", "none") == "tanh" ? Op::GeluTanh : Op::Gelu};
}

void gated(const Call& call, const Activation& function) {
  const Tensor& gate = call.input(0);
  require(gate.dims() == call.input(1).dims(), "the inputs differ in shape");
  call.give(cast(apply(Op::Mul, apply(function, widen(gate)), call.input(1)), gate.dtype()));
}

template <Op kOp>
void biased(const Call& call) {
  call.give(cast(apply(kOp, plus(widen(call.input(0)), call.optional(1))), call.input(0).dtype()));
}

void quick_gelu(const Call& call) { unary(call, {Op::Swish, call.float_or("alpha", 1.702F)}); }

void mod(const Call& call) { combine(call, call.flag("fmod") ? Op::FMod : Op::Mod); }

void bit_shift(const Call& call) {
  combine(call, call.string_or("direction", "") == "LEFT" ? Op::ShiftLeft : Op::ShiftRight);
}

void cast_to(const Call& call) {
  support_only(call.opset() >= 6, "a type given by name");
  call.give(cast(call.input(0), call.dtype_or("to", DType::Undefined)));
}

void bit_cast(const Call& call) { call.give(reinterpret(call.input(0), call.dtype_or("to", DType::Undefined))); }

void dropout(const Call& call) {
  const bool training = call.has(2) && call.input(2).only_int() != 0;
  support_only(!training || (call.has(1) && call.input(1).only_double() == 0), "training mode");
  const Tensor& x = call.input(0);
  call.give(x);
  if (call.wants(1)) call.give(1, expand(Tensor::integer(1, call.opset() < 10 ? x.dtype() : DType::Bool), x.dims()));
}

}  // namespace

Operators math_operators() {
  return {
      {"Abs", plain<Op::Abs>},
      {"Acos", plain<Op::Acos>},
      {"Acosh", plain<Op::Acosh>},
      {"Add", binary<Op::Add>},
      {"And", binary<Op::BitAnd>},
      {"Asin", plain<Op::Asin>},
      {"Asinh", plain<Op::Asinh>},
      {"Atan", plain<Op::Atan>},
      {"Atanh", plain<Op::Atanh>},
      {"BitCast", bit_cast},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary<Op::BitAnd>},
      {"BitwiseNot", plain<Op::BitNot>},
      {"BitwiseOr", binary<Op::BitOr>},
      {"BitwiseXor", binary<Op::BitXor>},
      {"Cast", cast_to, "before opset 6"},
      {"CastLike", [](const Call& call) { call.give(cast(call.input(0), call.input(1).dtype())); }},
      {"Ceil", plain<Op::Ceil>},
      {"Celu", with_alpha<Op::Celu>},
      {"Clip", clip},
      {"Cos", plain<Op::Cos>},
      {"Cosh", plain<Op::Cosh>},
      {"Div", binary<Op::Div>},
      {"Dropout", dropout, "training mode"},
      {"Elu", with_alpha<Op::Elu>},
      {"Equal", binary<Op::Equal>},
      {"Erf", plain<Op::Erf>},
      {"Exp", plain<Op::Exp>},
      {"Expm1", plain<Op::Expm1>},
      {"Floor", plain<Op::Floor>},
      {"GeGLU", [](const Call& call) { gated(call, gelu_of(call)); }},
      {"Gelu", [](const Call& call) { unary(call, gelu_of(call)); }},
      {"Greater", mirrored<Op::Less>},
      {"GreaterOrEqual", mirrored<Op::LessOrEqual>},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", plain<Op::HardSwish>},
      {"IsInf", is_inf},
      {"IsNaN", plain<Op::IsNaN>},
      {"LeakyRelu", with_alpha<Op::LeakyRelu>},
      {"Less", binary<Op::Less>},
      {"LessOrEqual", binary<Op::LessOrEqual>},
      {"Log", plain<Op::Log>},
      {"Log1p", plain<Op::Log1p>},
      {"Max", variadic<Op::Max>},
      {"Mean", average},
      {"Min", variadic<Op::Min>},
      {"Mish", plain<Op::Mish>},
      {"Mod", mod},
      {"Mul", binary<Op::Mul>},
      {"Neg", plain<Op::Neg>},
      {"Not", plain<Op::Not>},
      {"Or", binary<Op::BitOr>},
      {"Pow", binary<Op::Pow>},
      {"PRelu", prelu},
      {"Reciprocal", plain<Op::Reciprocal>},
      {"Relu", plain<Op::Relu>},
      {"Round", plain<Op::Round>},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", plain<Op::Sigmoid>},
      {"Sign", plain<Op::Sign>},
      {"Sin", plain<Op::Sin>},
      {"Sinh", plain<Op::Sinh>},
      {"Softplus", plain<Op::Softplus>},
      {"Softsign", plain<Op::Softsign>},
      {"Sqrt", plain<Op::Sqrt>},
      {"Sub", binary<Op::Sub>},
      {"Sum", variadic<Op::Add>},
      {"SwiGLU", [](const Call& call) { gated(call, {Op::Swish, call.float_or("alpha", 1)}); }},
      {"Swish", with_alpha<Op::Swish>},
      {"Tan", plain<Op::Tan>},
      {"Tanh", plain<Op::Tanh>},
      {"ThresholdedRelu", with_alpha<Op::ThresholdedRelu>},
      {"Where", [](const Call& call) { call.give(where(call.input(0), call.input(1), call.input(2))); }},
      {"Xor", binary<Op::BitXor>},
      {"com.microsoft.BiasGelu", biased<Op::Gelu>},
      {"com.microsoft.FastGelu", biased<Op::GeluTanh>},
      {"com.microsoft.Gelu", plain<Op::Gelu>},
      {"com.microsoft.QuickGelu", quick_gelu},
  };
}

}  // namespace onnxvet::cuda
