#pragma once

#include "runtime/cuda/device/tensor.h"

// Elementwise arithmetic with broadcasting. A chain of float operations runs as one kernel.
namespace onnxvet::cuda {

// clang-format off
enum class Op : uint8_t {
  // Of two operands.
  Add, Sub, Mul, Div, Pow, Max, Min, Mod, FMod, PRelu, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight,
  LogAddExp,
  // Of two operands, giving bool.
  Equal, Less, LessOrEqual,
  // Of one operand, giving bool.
  Not, IsNaN, IsInf,
  // Of one operand.
  Identity, Abs, Neg, Sign, Relu, Square, BitNot, Floor, Ceil, Round, Reciprocal, Sqrt, Exp, Expm1, Log, Log1p, Erf,
  Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
  Sigmoid, Softplus, Softsign, Mish, Gelu, GeluTanh, HardSwish,
  // Of one operand, with alpha and beta.
  Affine, Clip, LeakyRelu, ThresholdedRelu, Elu, Celu, Selu, HardSigmoid, Swish, Shrink, ScaledTanh,
};
// clang-format on

struct Activation {
  Op op = Op::Identity;
  float alpha = 0;
  float beta = 0;
};

Tensor apply(const Activation& function, const Tensor& x);
inline Tensor apply(Op op, const Tensor& x) { return apply(Activation{.op = op}, x); }
// Computed in a's type, which is also the result's.
Tensor apply(Op op, const Tensor& a, const Tensor& b);
Tensor cast(const Tensor& x, DType dtype);
// Half-precision types become float, to hold the intermediate results of one operator. Others stay.
Tensor widen(const Tensor& x);
Tensor scaled(const Tensor& x, float factor);
// `a` itself where `b` is absent.
Tensor plus(const Tensor& a, const Tensor& b);

}  // namespace onnxvet::cuda
