#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/matmul.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/libraries/cublas.h"

namespace onnxvet::cuda {
namespace {

// Up to this many multiplications, the plain kernel ends long before cuBLAS would have loaded.
constexpr double kSmallProduct = 1 << 28;

template <class T>
struct PlainGemm {
  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [rest, column] = split(position, g.n);
    const auto [matrix, row] = split(rest, g.m);
    int64_t a = (matrix * g.a_stride) + (g.how.transpose_a ? row : row * g.k);
    int64_t b = (matrix * g.b_stride) + (g.how.transpose_b ? column * g.k : column);
    const int64_t a_step = g.how.transpose_a ? g.m : 1;
    const int64_t b_step = g.how.transpose_b ? 1 : g.n;
    T total = 0;
    // Summing in blocks keeps the rounding error of a long sum near that of cuBLAS.
    for (int64_t left = g.k; left > 0; left -= 64) {
      T block = 0;
#pragma unroll 4
      for (int i = 0; i < smaller<int64_t>(left, 64); ++i, a += a_step, b += b_step) {
        block += elements::at<T>(g.a, a) * elements::at<T>(g.b, b);
      }
      total += block;
    }
    store<T>(g.result, position, g.how.alpha == 1 ? total : static_cast<T>(total * g.how.alpha));
  }

  Gemm g;
};

bool suits_cublas(const Gemm& g, DType dtype) {
  if (!ir::is_float(dtype) || g.k == 0 || std::max({g.batch, g.m, g.n, g.k}) > INT32_MAX) return false;
  return device::tuning() || static_cast<double>(g.batch * g.m * g.n) * static_cast<double>(g.k) > kSmallProduct;
}

void multiply(Gemm g, const Tensor& a, const Tensor& b) {
  if (suits_cublas(g, a.dtype())) {
    g.a = a.view();
    g.b = b.view();
    return cublas::gemm(g);
  }
  with_compute_type(a.dtype(), [&](auto zero) {
    using T = decltype(zero);
    const Tensor wide_a = cast(a, elements::kNative<T>);
    const Tensor wide_b = cast(b, elements::kNative<T>);
    g.a = wide_a.view();
    g.b = wide_b.view();
    for_each(Place::Varying, g.batch * g.m * g.n, PlainGemm<T>{g});
  });
}

Dims batch_of(const Tensor& x) { return part(x.dims(), 0, x.rank() - 2); }

// Strided batches can share one matrix among all, but not broadcast in general.
Tensor spread_over(const Tensor& x, const Dims& batch) {
  return product(batch_of(x)) == 1 ? x : expand(x, joined(batch, {x.dim(-2), x.dim(-1)}));
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b, const Product& how) {
  const Dims batch = broadcast_dims(batch_of(a), batch_of(b));
  Gemm g{.how = how,
         .batch = product(batch),
         .m = a.dim(how.transpose_a ? -1 : -2),
         .n = b.dim(how.transpose_b ? -2 : -1),
         .k = a.dim(how.transpose_a ? -2 : -1)};
  require(g.k == b.dim(how.transpose_b ? -1 : -2), "the inner dimensions differ");
  Tensor result(a.dtype(), joined(batch, {g.m, g.n}));
  if (result.count() == 0) return result;
  g.result = result.view();
  g.a_stride = product(batch_of(a)) == 1 ? 0 : g.m * g.k;
  g.b_stride = product(batch_of(b)) == 1 ? 0 : g.k * g.n;
  if (g.b_stride == 0 && !how.transpose_a) {
    g.m *= g.batch;
    g.batch = 1;
  }
  multiply(g, spread_over(a, batch), spread_over(b, batch));
  return result;
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, const Product& how) {
  require(a.dtype() == b.dtype(), "the inputs differ in type");
  require(a.rank() > 0 && b.rank() > 0, "an input is a scalar");
  Product of_matrices = how;
  of_matrices.transpose_a &= a.rank() > 1;
  of_matrices.transpose_b &= b.rank() > 1;
  const Tensor result = multiply_matrices(a.rank() == 1 ? a.reshaped({1, a.count()}) : a,
                                          b.rank() == 1 ? b.reshaped({b.count(), 1}) : b, of_matrices);
  Dims dims = batch_of(result);
  if (a.rank() > 1) dims.push_back(result.dim(-2));
  if (b.rank() > 1) dims.push_back(result.dim(-1));
  return result.reshaped(dims);
}

}  // namespace onnxvet::cuda
