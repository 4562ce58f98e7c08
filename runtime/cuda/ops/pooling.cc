#include "runtime/cuda/kernels/rows.h"
#include "runtime/cuda/ops/attributes.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

Window window_of(const Call& call) {
  const Window window = read_pool(call);
  // ONNX Runtime works out such pads as if there were no dilation.
  support_only(!call.string_or("auto_pad", "").starts_with("SAME") || product(window.dilations) == 1,
               "SAME pads and a dilation");
  return without_negative_pads(window);
}

Dims spatial_axes(const Call& call) { return counting(2, call.input(0).rank()); }

void max_pool(const Call& call) {
  const IndexOrder order = call.flag("storage_order") ? IndexOrder::ColumnMajor : IndexOrder::RowMajor;
  const Pooled pooled = pool(Pooling::Max, call.input(0), window_of(call), call.wants(1) ? order : IndexOrder::None);
  call.give(pooled.values);
  call.give(1, pooled.indices);
}

void average_pool(const Call& call) {
  const Pooling kind = call.flag("count_include_pad") ? Pooling::AverageWithPads : Pooling::Average;
  call.give(pool(kind, call.input(0), window_of(call)).values);
}

void lp_pool(const Call& call) {
  const Tensor& x = call.input(0);
  const double p = call.opset() < 2 ? call.float_or("p", 2) : static_cast<double>(call.int_or("p", 2));
  const Tensor powers = apply(Op::Pow, apply(Op::Abs, widen(x)), Tensor::real(p));
  const Tensor sums = call.op() == "LpPool" ? pool(Pooling::Sum, powers, window_of(call)).values
                                            : reduce(Op::Add, powers, spatial_axes(call));
  call.give(cast(apply(Op::Pow, sums, Tensor::real(1 / p, DType::Float64)), x.dtype()));
}

void global_average_pool(const Call& call) {
  call.give(cast(mean(call.input(0), spatial_axes(call)), call.input(0).dtype()));
}

void global_max_pool(const Call& call) {
  call.give(cast(reduce(Op::Max, call.input(0), spatial_axes(call)), call.input(0).dtype()));
}

}  // namespace

Operators pooling_operators() {
  constexpr std::string_view kGaps = "over 4 spatial axes; SAME pads that come out negative, or with a dilation";
  return {
      {"AveragePool", average_pool, kGaps},
      {"GlobalAveragePool", global_average_pool},
      {"GlobalLpPool", lp_pool},
      {"GlobalMaxPool", global_max_pool},
      {"LpPool", lp_pool, kGaps},
      {"MaxPool", max_pool, kGaps},
  };
}

}  // namespace onnxvet::cuda
