#include "runtime/cuda/libraries/cudnn.h"

#include <future>

#include "runtime/gpu_failure.h"
#include "support/text.h"

namespace onnxvet::cuda::cudnn {
namespace {

using runtime::Failure;

Failure describe(Failure::Kind kind, const char* call, cudnnStatus_t status) {
  const char* name = CUDNN_FUNCTION(cudnnGetErrorString)(status);
  return runtime::with_gpu_signs({.kind = kind, .message = text("{}: {}", call, name), .call = call, .status = name},
                                 name);
}

cudnnHandle_t create_handle() {
  version();  // loads the library while the context is still being made
  device::await();
  cudnnHandle_t created = nullptr;
  if (const cudnnStatus_t status = CUDNN_FUNCTION(cudnnCreate)(&created); status != CUDNN_STATUS_SUCCESS) {
    throw runtime::BackendError(describe(Failure::Kind::Unavailable, "cudnnCreate", status));
  }
  CUDNN_CHECKED(cudnnSetStream, created, device::stream(Place::Varying));
  return created;
}

const std::shared_future<cudnnHandle_t>& startup() {
  static const std::shared_future<cudnnHandle_t> started = std::async(std::launch::async, create_handle);
  return started;
}

}  // namespace

Refusal::Refusal(const char* call, cudnnStatus_t status)
    : BackendError(describe(Failure::Kind::Failed, call, status)) {}

const SharedLibrary& library() {
  static const SharedLibrary opened(text("libcudnn.so.{}", CUDNN_MAJOR));
  return opened;
}

std::string version() {
  const size_t number = CUDNN_FUNCTION(cudnnGetVersion)();
  return text("{}.{}", number / 10000, number / 100 % 100);
}

void start() { startup(); }

cudnnHandle_t handle() { return startup().get(); }

void check(cudnnStatus_t status, const char* call) {
  switch (status) {
    case CUDNN_STATUS_SUCCESS:
      return;
    case CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED:
      throw runtime::BackendError(describe(Failure::Kind::OutOfMemory, call, status));
    case CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED:
    case CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH:
      throw runtime::BackendError(describe(Failure::Kind::Unavailable, call, status));
    default:
      break;
  }
  // A refusal is remembered, and may become a finding, so it must not be for lack of memory.
  Failure failure = runtime::with_memory_explained(describe(Failure::Kind::Failed, call, status));
  if (failure.kind == Failure::Kind::OutOfMemory) throw runtime::BackendError(std::move(failure));
  throw Refusal(call, status);
}

cudnnDataType_t data_type(DType dtype) {
  if (dtype == DType::Float16) return CUDNN_DATA_HALF;
  if (dtype == DType::BFloat16) return CUDNN_DATA_BFLOAT16;
  return dtype == DType::Float64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

}  // namespace onnxvet::cuda::cudnn
