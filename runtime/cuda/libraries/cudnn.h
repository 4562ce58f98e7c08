#pragma once

#include <cudnn.h>

#include <memory>
#include <string>

#include "runtime/backend.h"
#include "runtime/cuda/device/tensor.h"
#include "runtime/cuda/libraries/shared_library.h"

// cuDNN, loaded when first used. Its descriptors work without a GPU.
namespace onnxvet::cuda::cudnn {

// A call that did not succeed.
class Refusal : public runtime::BackendError {
 public:
  Refusal(const char* call, cudnnStatus_t status);
};

const SharedLibrary& library();
// "9.19"
std::string version();
// Begins to load cuDNN in the background.
void start();
// On the main stream.
cudnnHandle_t handle();
// Throws a Refusal, or another BackendError where cuDNN lacks memory or one of its libraries.
void check(cudnnStatus_t status, const char* call);
cudnnDataType_t data_type(DType dtype);

template <class Pointer>
using Owned = std::shared_ptr<std::remove_pointer_t<Pointer>>;

template <class Pointer>
Owned<Pointer> create(cudnnStatus_t (*make)(Pointer*), cudnnStatus_t (*destroy)(Pointer)) {
  Pointer descriptor = nullptr;
  check(make(&descriptor), "cudnnCreateDescriptor");
  return {descriptor, destroy};
}

}  // namespace onnxvet::cuda::cudnn

#define CUDNN_FUNCTION(name) ONNXVET_FUNCTION(::onnxvet::cuda::cudnn::library(), name)
#define CUDNN_CHECKED(name, ...) ::onnxvet::cuda::cudnn::check(CUDNN_FUNCTION(name)(__VA_ARGS__), #name)
#define CUDNN_DESCRIPTOR(kind)                                                  \
  ::onnxvet::cuda::cudnn::create(CUDNN_FUNCTION(cudnnCreate##kind##Descriptor), \
                                 CUDNN_FUNCTION(cudnnDestroy##kind##Descriptor))
