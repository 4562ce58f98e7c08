#include "runtime/cuda/kernels/elementwise.h"

#include "runtime/cuda/kernels/formula.h"

namespace onnxvet::cuda {
namespace {

bool gives_bool(Op op) { return op >= Op::Equal && op <= Op::IsInf; }

bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

bool has_integer_form(Op op) { return op <= Op::Not || (op >= Op::Identity && op <= Op::BitNot); }

// Only a float result is carried on in a register: any other is rounded or wrapped when it is stored.
const Formula* open_formula(const Tensor& x, const Dims& dims) {
  const auto* formula = dynamic_cast<const Formula*>(x.deferred());
  const bool is_open = formula && x.dtype() == DType::Float32 && formula->arithmetic == DType::Float32 &&
                       formula->links.size() < Formula::kMaxLinks && x.dims() == dims;
  return is_open ? formula : nullptr;
}

std::shared_ptr<Formula> continue_from(const Tensor& x, const Dims& dims, DType arithmetic) {
  if (is_half(arithmetic)) arithmetic = DType::Float32;
  if (const Formula* formula = open_formula(x, dims); formula && arithmetic == DType::Float32) {
    return std::make_shared<Formula>(*formula);
  }
  support_only_numeric(x.dtype());
  x.settle();
  auto formula = std::make_shared<Formula>();
  formula->arithmetic = arithmetic;
  formula->first = x;
  return formula;
}

Tensor result_of(std::shared_ptr<Formula> formula, DType dtype, const Dims& dims, Place place) {
  // Work that might be Unsupported is done now, while its node can still fall back.
  const bool can_wait = place == Place::Varying && dtype == DType::Float32 && dims.size() <= Indexer::kMaxAxes;
  if (can_wait) return {dtype, dims, std::move(formula)};
  Tensor result(dtype, dims, place);
  formula->compute(result);
  return result;
}

}  // namespace

Tensor apply(const Activation& function, const Tensor& x) {
  if (function.op == Op::Identity) return x;
  const bool in_own_type = ir::is_float(x.dtype()) || has_integer_form(function.op);
  auto formula = continue_from(x, x.dims(), in_own_type ? x.dtype() : DType::Float64);
  formula->links.push_back({.function = function});
  return result_of(std::move(formula), gives_bool(function.op) ? DType::Bool : x.dtype(), x.dims(), x.place());
}

// Adds a link to the formula of whichever operand still has an open one, so that a chain runs as one kernel when its
// result is first read. The other operand is computed now, or goes in as a number if the host has it.
Tensor apply(Op op, const Tensor& a, const Tensor& b) {
  const Dims dims = broadcast_dims(a.dims(), b.dims());
  const DType arithmetic = !ir::is_float(a.dtype()) && ir::is_float(b.dtype()) ? DType::Float64 : a.dtype();
  const bool swapped = !open_formula(a, dims) && (open_formula(b, dims) || a.place() < b.place());
  auto formula = continue_from(swapped ? b : a, dims, arithmetic);
  const Tensor& operand = swapped ? a : b;
  support_only_numeric(operand.dtype());
  operand.settle();
  Formula::Link link{.function = {.op = op}, .swapped = swapped};
  if (formula->arithmetic == DType::Float32 && operand.place() == Place::Host && operand.count() == 1) {
    link.function.alpha = static_cast<float>(operand.only_double());
  } else {
    link.operand = operand;
  }
  formula->links.push_back(std::move(link));
  return result_of(std::move(formula), gives_bool(op) ? DType::Bool : a.dtype(), dims, place_of(a, b));
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const bool to_real = ir::is_float(dtype) && !ir::is_float(x.dtype());
  return result_of(continue_from(x, x.dims(), to_real ? dtype : x.dtype()), dtype, x.dims(), x.place());
}

Tensor widen(const Tensor& x) { return is_half(x.dtype()) ? cast(x, DType::Float32) : x; }

Tensor scaled(const Tensor& x, float factor) { return factor == 1 ? x : apply(Op::Mul, x, Tensor::real(factor)); }

Tensor plus(const Tensor& a, const Tensor& b) { return b ? apply(Op::Add, a, b) : a; }

}  // namespace onnxvet::cuda
