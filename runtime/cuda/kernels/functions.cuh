#pragma once

#include <cmath>

#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/elementwise.h"

// What each Op means. `b` is unused by a function of one value.
namespace onnxvet::cuda {

// It has the sign of `b`, also where it is zero.
template <class T>
ONNXVET_ANYWHERE T floored_remainder(T a, T b) {
  const T rest = fmod(a, b);
  if (rest == 0) return copysign(rest, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// log(exp(a) + exp(b))
template <class T>
ONNXVET_ANYWHERE T log_add_exp(T a, T b) {
  const T top = larger(a, b);
  return fabs(top) == T(INFINITY) ? top : top + log1p(exp(smaller(a, b) - top));
}

// clang-format off
template <class T>
__noinline__ ONNXVET_ANYWHERE T evaluate_rare(Activation f, T a, T b) {
  const T alpha = f.alpha;
  const T beta = f.beta;
  const T zero = 0;
  const T one = 1;
  switch (f.op) {
    case Op::Pow: return b == 2 ? a * a : b == 3 ? a * a * a : pow(a, b);
    case Op::FMod: return fmod(a, b);
    case Op::Mod: return floored_remainder(a, b);
    case Op::LogAddExp: return log_add_exp(a, b);
    case Op::Equal: return a == b;
    case Op::Less: return a < b;
    case Op::LessOrEqual: return a <= b;
    case Op::Not: return a == 0;
    case Op::IsNaN: return a != a;
    case Op::IsInf: return (alpha != 0 && a == T(INFINITY)) || (beta != 0 && a == -T(INFINITY));
    case Op::Abs: return fabs(a);
    case Op::Neg: return -a;
    case Op::Sign: return a > 0 ? one : a < 0 ? -one : a;
    case Op::Square: return a * a;
    case Op::Floor: return floor(a);
    case Op::Ceil: return ceil(a);
    case Op::Round: return rint(a);
    case Op::Reciprocal: return one / a;
    case Op::Sqrt: return sqrt(a);
    case Op::Exp: return exp(a);
    case Op::Expm1: return expm1(a);
    case Op::Log: return log(a);
    case Op::Log1p: return log1p(a);
    case Op::Erf: return erf(a);
    case Op::Sin: return sin(a);
    case Op::Cos: return cos(a);
    case Op::Tan: return tan(a);
    case Op::Asin: return asin(a);
    case Op::Acos: return acos(a);
    case Op::Atan: return atan(a);
    case Op::Sinh: return sinh(a);
    case Op::Cosh: return cosh(a);
    case Op::Tanh: return tanh(a);
    case Op::Asinh: return asinh(a);
    case Op::Acosh: return acosh(a);
    case Op::Atanh: return atanh(a);
    case Op::Sigmoid: return one / (one + exp(-a));
    case Op::Softplus: return larger(a, zero) + log1p(exp(-fabs(a)));
    case Op::Softsign: return a / (one + fabs(a));
    case Op::Mish: return a * tanh(log1p(exp(a)));
    case Op::Gelu: return T(0.5) * a * (one + erf(a * T(M_SQRT1_2)));
    case Op::GeluTanh: return T(0.5) * a * (one + tanh(T(M_2_SQRTPI * M_SQRT1_2) * (a + (T(0.044715) * a * a * a))));
    case Op::HardSwish: return a * smaller(larger((a / 6) + T(0.5), zero), one);
    case Op::Affine: return (alpha * a) + beta;
    case Op::Clip: return smaller(larger(a, alpha), beta);
    case Op::LeakyRelu: return a < 0 ? alpha * a : a;
    case Op::ThresholdedRelu: return a > alpha ? a : zero;
    case Op::Elu: return a < 0 ? alpha * expm1(a) : a;
    case Op::Celu: return a < 0 ? alpha * expm1(a / alpha) : a;
    case Op::Selu: return beta * (a > 0 ? a : alpha * expm1(a));
    case Op::HardSigmoid: return smaller(larger((alpha * a) + beta, zero), one);
    case Op::Swish: return a / (one + exp(-alpha * a));
    case Op::Shrink: return a < -alpha ? a + beta : a > alpha ? a - beta : zero;
    case Op::ScaledTanh: return alpha * tanh(beta * a);
    default: return a;
  }
}

template <class T>
ONNXVET_ANYWHERE T evaluate(Activation f, T a, T b = 0) {
  switch (f.op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Max: return larger(a, b);
    case Op::Min: return smaller(a, b);
    case Op::PRelu: return a < 0 ? a * b : a;
    case Op::Relu: return larger(a, T(0));
    default: return evaluate_rare(f, a, b);
  }
}
// clang-format on

inline ONNXVET_ANYWHERE int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t factor = base;
  for (uint64_t bits = exponent; bits != 0; bits /= 2, factor *= factor) {
    if (bits % 2 == 1) result *= factor;
  }
  return static_cast<int64_t>(result);
}

// Rounds toward zero. Dividing by zero gives 0, where the CPU would trap.
inline ONNXVET_ANYWHERE uint64_t integer_quotient(int64_t a, int64_t b, bool is_uint64) {
  if (b == 0) return 0;
  if (is_uint64) return static_cast<uint64_t>(a) / static_cast<uint64_t>(b);
  return b == -1 ? -static_cast<uint64_t>(a) : a / b;
}

// Every integer type fits int64_t but uint64, which is held by its bits.
inline ONNXVET_ANYWHERE int64_t evaluate_integer(Op op, int64_t a, int64_t b, bool is_uint64) {
  const uint64_t x = a;
  const uint64_t y = b;
  const bool less = is_uint64 ? x < y : a < b;
  const bool negative = !is_uint64 && a < 0;
  if (op == Op::Div || op == Op::Mod || op == Op::FMod) {
    const uint64_t quotient = integer_quotient(a, b, is_uint64);
    if (op == Op::Div || b == 0) return quotient;
    const int64_t rest = x - (quotient * y);
    return op == Op::Mod && !is_uint64 && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
  // clang-format off
  switch (op) {
    case Op::Add: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::Pow: return integer_power(a, b);
    case Op::Max: return less ? b : a;
    case Op::Min: return less ? a : b;
    case Op::PRelu: return negative ? x * y : x;
    case Op::BitAnd: return x & y;
    case Op::BitOr: return x | y;
    case Op::BitXor: return x ^ y;
    case Op::ShiftLeft: return y < 64 ? x << y : 0;
    case Op::ShiftRight: return negative ? a >> smaller<uint64_t>(y, 63) : y < 64 ? x >> y : 0;
    case Op::Equal: return a == b;
    case Op::Less: return less;
    case Op::LessOrEqual: return less || a == b;
    case Op::Not: return a == 0;
    case Op::Abs: return negative ? -x : x;
    case Op::Neg: return -x;
    case Op::Sign: return negative ? -1 : a != 0;
    case Op::Relu: return negative ? 0 : a;
    case Op::Square: return x * x;
    case Op::BitNot: return ~x;
    default: return a;
  }
  // clang-format on
}

}  // namespace onnxvet::cuda
