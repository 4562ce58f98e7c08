// Operators that run a total along an axis.
#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"
#include "passes/fold/kernel.h"

namespace onnxvet::passes::fold {
namespace {

using ir::DType;
using ir::Ints;
using ir::Tensor;

// Totals are kept in doubles, which is right for finite floats, and for integers that stay small.
bool is_exact(double value, DType dtype) {
  if (ir::is_float(dtype)) return std::isfinite(value);
  return std::abs(value) < (ir::size_of(dtype) == 8 ? 0x1p53 : std::ldexp(1, ir::bits_of(dtype) - 1));
}

Outputs from_totals(DType dtype, const Ints& dims, const std::vector<double>& totals) {
  if (!std::all_of(totals.begin(), totals.end(), [&](double total) { return is_exact(total, dtype); })) return {};
  return {Tensor::from_doubles(dtype, dims, totals)};
}

bool can_accumulate(const Tensor& data) {
  return data.count() > 0 && data.dtype() != DType::Bool &&
         all_of(data, [&](double x) { return is_exact(x, data.dtype()); });
}

// Adds the step again and again, as ONNX Runtime does, so that floats round alike.
Outputs range(Call& call) {
  const DType dtype = call.data().dtype();
  for (size_t i = 0; i < 3; ++i) {
    const Tensor* input = call.input(i);
    if (!input || input->count() != 1 || input->dtype() != dtype || !can_accumulate(*input)) return {};
  }
  const auto rounded = [&](double x) { return dtype == DType::Float32 ? static_cast<float>(x) : x; };
  double value = call.data().at(0);
  const double step = call.input(ir::Range::kDelta)->at(0);
  if (step == 0 || (ir::is_float(dtype) && ir::size_of(dtype) == 2)) return {};
  const double steps = std::ceil(rounded(call.input(ir::Range::kLimit)->at(0) - value) / step);
  const auto count = static_cast<int64_t>(std::clamp(steps, 0.0, 0x1p62));
  if (!call.has_room(dtype, {count})) return {};
  std::vector<double> values(count);
  for (double& element : values) element = std::exchange(value, rounded(value + step));
  return from_totals(dtype, {count}, values);
}

using Step = double (*)(double, double);

Step step_of(std::string_view op) {
  if (op == "ReduceProd") return [](double total, double x) { return total * x; };
  if (op == "ReduceMin") return [](double total, double x) { return std::min(total, x); };
  if (op == "ReduceMax") return [](double total, double x) { return std::max(total, x); };
  return [](double total, double x) { return total + x; };
}

Outputs reduce(Call& call) {
  const Tensor& data = call.data();
  const auto reduction = ir::read_reduce(call.node());
  if (!reduction || !can_accumulate(data)) return {};
  Ints perm;
  Ints dims;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const bool is_kept = !ir::contains(reduction->axes, axis);
    if (is_kept) perm.push_back(axis);
    if (is_kept || reduction->keepdims) dims.push_back(is_kept ? data.dims()[axis] : 1);
  }
  if (!call.has_room(data.dtype(), dims)) return {};
  perm.insert(perm.end(), reduction->axes.begin(), reduction->axes.end());
  const Tensor rows = transpose(data, perm);
  const Step step = step_of(call.node().op);
  std::vector<double> totals(ir::element_count(dims).value());
  const int64_t length = data.count() / std::ssize(totals);
  for (int64_t row = 0; row < std::ssize(totals); ++row) {
    double total = rows.at(row * length);
    for (int64_t i = 1; i < length; ++i) total = step(total, rows.at((row * length) + i));
    totals[row] = call.node().op == "ReduceMean" ? total / static_cast<double>(length) : total;
  }
  return from_totals(data.dtype(), dims, totals);
}

Outputs cumulative_sum(Call& call) {
  const Tensor& data = call.data();
  const auto given = call.ints(1);
  const auto axis = given && given->size() == 1 ? ir::normalize_axis(given->front(), data.rank()) : std::nullopt;
  if (!axis || call.node().int_or("exclusive", 0) != 0 || call.node().int_or("reverse", 0) != 0) return {};
  if (!call.has_room(data.dtype(), data.dims()) || !can_accumulate(data)) return {};
  const int64_t stride = strides_of(data.dims())[*axis];
  std::vector<double> totals = data.doubles();
  for (int64_t i = 0; i < data.count(); ++i) {
    if (i / stride % data.dims()[*axis] != 0) totals[i] += totals[i - stride];
  }
  return from_totals(data.dtype(), data.dims(), totals);
}

}  // namespace

void add_accumulating_kernels(Kernels& kernels) {
  kernels.insert({{"Range", range}, {"CumSum", cumulative_sum}});
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax"})
    kernels.emplace(op, reduce);
}

}  // namespace onnxvet::passes::fold
