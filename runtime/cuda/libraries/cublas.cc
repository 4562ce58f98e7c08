#include "runtime/cuda/libraries/cublas.h"

#include <cublas_v2.h>

#include "runtime/backend.h"
#include "runtime/cuda/libraries/shared_library.h"
#include "runtime/gpu_failure.h"
#include "support/text.h"

namespace onnxvet::cuda::cublas {
namespace {

using runtime::Failure;

constexpr size_t kWorkspaceBytes = size_t{32} << 20;

const SharedLibrary& library() {
  static const SharedLibrary opened(text("libcublas.so.{}", CUBLAS_VER_MAJOR));
  return opened;
}

void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const char* name = ONNXVET_FUNCTION(library(), cublasGetStatusName)(status);
  const auto kind = status == CUBLAS_STATUS_ALLOC_FAILED ? Failure::Kind::OutOfMemory : Failure::Kind::Failed;
  throw runtime::BackendError(runtime::with_gpu_signs(
      {.kind = kind, .message = text("{}: {}", call, name), .call = call, .status = name}, name));
}

cublasHandle_t create_handle() {
  // With a workspace of its own, cuBLAS allocates nothing while a graph is recorded.
  static const auto* const workspace = new std::shared_ptr<void>(device::allocate(kWorkspaceBytes, Place::Constant));
  cublasHandle_t handle = nullptr;
  check(ONNXVET_FUNCTION(library(), cublasCreate_v2)(&handle), "cublasCreate");
  check(ONNXVET_FUNCTION(library(), cublasSetStream_v2)(handle, device::stream(Place::Varying)), "cublasSetStream");
  check(ONNXVET_FUNCTION(library(), cublasSetWorkspace_v2)(handle, workspace->get(), kWorkspaceBytes),
        "cublasSetWorkspace");
  check(ONNXVET_FUNCTION(library(), cublasSetMathMode)(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "cublasSetMathMode");
  return handle;
}

cudaDataType data_type(DType dtype) {
  if (dtype == DType::Float16) return CUDA_R_16F;
  if (dtype == DType::BFloat16) return CUDA_R_16BF;
  return dtype == DType::Float64 ? CUDA_R_64F : CUDA_R_32F;
}

cublasComputeType_t compute_type(DType dtype, bool tf32) {
  if (dtype == DType::Float64) return CUBLAS_COMPUTE_64F;
  return tf32 && dtype == DType::Float32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// Spelled out, because the header overloads the name.
using BatchedGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                   const void*, cudaDataType, int, long long, const void*, cudaDataType, int, long long,
                                   const void*, void*, cudaDataType, int, long long, int, cublasComputeType_t,
                                   cublasGemmAlgo_t);

}  // namespace

void gemm(const Gemm& g) {
  static auto* const handle = create_handle();
  static auto* const batched = reinterpret_cast<BatchedGemm*>(library().symbol("cublasGemmStridedBatchedEx"));
  const bool is_double = g.a.dtype == DType::Float64;
  const double wide_alpha = g.how.alpha;
  const void* alpha = is_double ? static_cast<const void*>(&wide_alpha) : &g.how.alpha;
  const double zero = 0;  // as a float too
  const cudaDataType type = data_type(g.a.dtype);
  const auto m = static_cast<int>(g.m);
  const auto n = static_cast<int>(g.n);
  const auto k = static_cast<int>(g.k);
  // cuBLAS is column-major, so it computes the transposed product, with the operands swapped.
  check(batched(handle, g.how.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N, g.how.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, n,
                m, k, alpha, g.b.data, type, g.how.transpose_b ? k : n, g.b_stride, g.a.data, type,
                g.how.transpose_a ? m : k, g.a_stride, &zero, g.result.data, type, n, g.m * g.n,
                static_cast<int>(g.batch), compute_type(g.a.dtype, g.how.tf32), CUBLAS_GEMM_DEFAULT),
        "cublasGemmStridedBatchedEx");
}

}  // namespace onnxvet::cuda::cublas
