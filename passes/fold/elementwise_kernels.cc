// Operators that compute each element by itself.
#include <algorithm>
#include <cmath>

#include "ir/ops/readers.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"
#include "passes/fold/kernel.h"

namespace onnxvet::passes::fold {
namespace {

using ir::DType;
using ir::Tensor;

// How an operator treats floats, and integers or bools. Null where it does not take them.
struct Unary {
  double (*floats)(double);
  int64_t (*ints)(int64_t) = nullptr;
  bool gives_bool = false;
};
struct Binary {
  double (*floats)(double, double);
  int64_t (*ints)(int64_t, int64_t);
  bool gives_bool = false;
};

int64_t negate(int64_t x) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }
double truth(bool condition) { return condition ? 1 : 0; }

const std::unordered_map<std::string_view, Unary>& unary_operators() {
  static const std::unordered_map<std::string_view, Unary> table = {
      {"Neg", {[](double x) { return -x; }, negate}},
      {"Abs", {[](double x) { return std::abs(x); }, [](int64_t x) { return x < 0 ? negate(x) : x; }}},
      {"Relu", {[](double x) { return std::max(x, 0.0); }, [](int64_t x) { return std::max<int64_t>(x, 0); }}},
      {"Not", {nullptr, [](int64_t x) -> int64_t { return x == 0; }}},
      {"Floor", {[](double x) { return std::floor(x); }}},
      {"Ceil", {[](double x) { return std::ceil(x); }}},
      {"Round", {[](double x) { return std::nearbyint(x); }}},
      {"Sqrt", {[](double x) { return std::sqrt(x); }}},
      {"Reciprocal", {[](double x) { return 1 / x; }}},
      {"Exp", {[](double x) { return std::exp(x); }}},
      {"Log", {[](double x) { return std::log(x); }}},
      {"Expm1", {[](double x) { return std::expm1(x); }}},
      {"Log1p", {[](double x) { return std::log1p(x); }}},
      {"Sin", {[](double x) { return std::sin(x); }}},
      {"Cos", {[](double x) { return std::cos(x); }}},
      {"Tanh", {[](double x) { return std::tanh(x); }}},
      {"Erf", {[](double x) { return std::erf(x); }}},
      {"Sigmoid", {[](double x) { return 1 / (1 + std::exp(-x)); }}},
      {"IsNaN", {[](double x) { return truth(std::isnan(x)); }, nullptr, true}},
  };
  return table;
}

const std::unordered_map<std::string_view, Binary>& binary_operators() {
  using Int = int64_t;
  static const std::unordered_map<std::string_view, Binary> table = {
      {"Equal", {[](double x, double y) { return truth(x == y); }, [](Int x, Int y) -> Int { return x == y; }, true}},
      {"Less", {[](double x, double y) { return truth(x < y); }, [](Int x, Int y) -> Int { return x < y; }, true}},
      {"Greater", {[](double x, double y) { return truth(x > y); }, [](Int x, Int y) -> Int { return x > y; }, true}},
      {"LessOrEqual",
       {[](double x, double y) { return truth(x <= y); }, [](Int x, Int y) -> Int { return x <= y; }, true}},
      {"GreaterOrEqual",
       {[](double x, double y) { return truth(x >= y); }, [](Int x, Int y) -> Int { return x >= y; }, true}},
      {"And", {nullptr, [](Int x, Int y) -> Int { return x != 0 && y != 0; }}},
      {"Or", {nullptr, [](Int x, Int y) -> Int { return x != 0 || y != 0; }}},
      {"Xor", {nullptr, [](Int x, Int y) -> Int { return (x != 0) != (y != 0); }}},
      {"Min",
       {[](double x, double y) { return std::isnan(y) ? y : std::min(x, y); },
        [](Int x, Int y) { return std::min(x, y); }}},
      {"Max",
       {[](double x, double y) { return std::isnan(y) ? y : std::max(x, y); },
        [](Int x, Int y) { return std::max(x, y); }}},
  };
  return table;
}

// The tables above would take a large uint64 for a negative number.
bool fits_int64(const Tensor& tensor) {
  return tensor.dtype() != DType::UInt64 || all_of(tensor, [](double x) { return x < 0x1p63; });
}

bool has_room_for_broadcast(Call& call, DType result) {
  if (call.node().inputs().size() != 2 || !call.input(1)) return false;
  const auto dims = broadcast_dims(call.data().dims(), call.input(1)->dims());
  return dims && call.has_room(result, *dims);
}

bool can_combine(Call& call, DType result) {
  return has_room_for_broadcast(call, result) && call.input(1)->dtype() == call.data().dtype();
}

bool has_zero(const Tensor& tensor) {
  return !all_of(tensor, [](double x) { return x != 0; });
}

Outputs unary(Call& call) {
  const Unary& function = unary_operators().at(call.node().op);
  const Tensor& data = call.data();
  const DType result = function.gives_bool ? DType::Bool : data.dtype();
  if (!call.has_room(result, data.dims()) || !fits_int64(data)) return {};
  if (ir::is_float(data.dtype()))
    return function.floats ? Outputs{map_floats(data, result, function.floats)} : Outputs{};
  return function.ints ? Outputs{map_ints(data, result, function.ints)} : Outputs{};
}

Outputs binary(Call& call) {
  const Binary& function = binary_operators().at(call.node().op);
  const Tensor& a = call.data();
  const DType result = function.gives_bool ? DType::Bool : a.dtype();
  if (!can_combine(call, result)) return {};
  const Tensor& b = *call.input(1);
  if (ir::is_float(a.dtype())) return function.floats ? Outputs{zip_floats(a, b, result, function.floats)} : Outputs{};
  return fits_int64(a) && fits_int64(b) ? Outputs{zip_ints(a, b, result, function.ints)} : Outputs{};
}

template <Arithmetic kOperation>
Outputs arithmetic(Call& call) {
  const DType dtype = call.data().dtype();
  if (!can_combine(call, dtype) || dtype == DType::Bool) return {};
  if (kOperation == Arithmetic::Div && !ir::is_float(dtype) && has_zero(*call.input(1))) return {};
  return {combine(kOperation, call.data(), *call.input(1))};
}

int64_t truncated_remainder(int64_t x, int64_t y) { return y == -1 ? 0 : x % y; }

int64_t floored_remainder(int64_t x, int64_t y) {
  const int64_t rest = truncated_remainder(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

double truncated_real_remainder(double x, double y) { return std::fmod(x, y); }

double floored_real_remainder(double x, double y) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

Outputs mod(Call& call) {
  const Tensor& a = call.data();
  if (!can_combine(call, a.dtype())) return {};
  const Tensor& b = *call.input(1);
  const bool truncates = call.node().int_or("fmod", 0) != 0;
  if (ir::is_float(a.dtype()))
    return {zip_floats(a, b, a.dtype(), truncates ? truncated_real_remainder : floored_real_remainder)};
  if (has_zero(b) || !fits_int64(a) || !fits_int64(b)) return {};
  return {zip_ints(a, b, a.dtype(), truncates ? truncated_remainder : floored_remainder)};
}

// Whether truncating these floats gives numbers that `to` holds. Runtimes differ on those that it does not.
bool fits_integer(const Tensor& floats, DType to) {
  const double end = std::ldexp(1, ir::bits_of(to) - (ir::is_unsigned(to) ? 0 : 1));
  const double low = ir::is_unsigned(to) ? 0 : -end;
  return all_of(floats, [&](double x) { return std::trunc(x) >= low && x < end; });
}

Outputs power(Call& call) {
  const DType dtype = call.data().dtype();
  if (!has_room_for_broadcast(call, dtype)) return {};
  const auto raise = [](double x, double y) { return std::pow(x, y); };
  if (ir::is_float(dtype)) return {zip_floats(call.data(), *call.input(1), dtype, raise)};
  const Tensor result = zip_floats(call.data(), *call.input(1), DType::Float64, raise);
  if (!ir::is_integer(dtype) || !fits_integer(result, dtype)) return {};
  if (!all_of(result, [](double x) { return std::abs(x) < 0x1p53; })) return {};
  return {cast(result, dtype)};
}

Outputs cast_to(Call& call, DType to) {
  const Tensor& data = call.data();
  if (!ir::is_numeric(to) || !call.has_room(to, data.dims())) return {};
  if (ir::is_float(data.dtype()) && ir::is_integer(to) && !fits_integer(data, to)) return {};
  return {cast(data, to)};
}

Outputs convert(Call& call) { return cast_to(call, static_cast<DType>(call.node().int_or("to", 0))); }

Outputs clip(Call& call) {
  const Tensor& data = call.data();
  const auto bounds = ir::read_clamp(call.node());
  const auto is_exact = [&](double x) { return ir::is_float(data.dtype()) ? std::isfinite(x) : std::abs(x) < 0x1p53; };
  if (!bounds || !call.has_room(data.dtype(), data.dims()) || !all_of(data, is_exact)) return {};
  return {map_floats(data, data.dtype(), [&](double x) {
    const double raised = std::max(x, bounds->low.value_or(x));
    return std::min(raised, bounds->high.value_or(raised));
  })};
}

}  // namespace

void add_elementwise_kernels(Kernels& kernels) {
  for (const auto& entry : unary_operators()) kernels.emplace(entry.first, unary);
  for (const auto& entry : binary_operators()) kernels.emplace(entry.first, binary);
  kernels.insert({{"Add", arithmetic<Arithmetic::Add>},
                  {"Sub", arithmetic<Arithmetic::Sub>},
                  {"Mul", arithmetic<Arithmetic::Mul>},
                  {"Div", arithmetic<Arithmetic::Div>},
                  {"Mod", mod},
                  {"Pow", power},
                  {"Cast", convert},
                  {"Clip", clip}});
}

}  // namespace onnxvet::passes::fold
