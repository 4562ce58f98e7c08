#pragma once

#include <vector>

#include "runtime/cuda/libraries/cudnn.h"

// The descriptors of cuDNN's graph API.
namespace onnxvet::cuda::cudnn {

class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    CUDNN_CHECKED(cudnnBackendCreateDescriptor, type, &created);
    owned_ = {created, CUDNN_FUNCTION(cudnnBackendDestroyDescriptor)};
  }

  cudnnBackendDescriptor_t get() const { return owned_.get(); }

  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const void* values,
                  size_t count = 1) {
    CUDNN_CHECKED(cudnnBackendSetAttribute, get(), name, type, static_cast<int64_t>(count), values);
    return *this;
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const Dims& values) {
    return set(name, CUDNN_TYPE_INT64, values.data(), values.size());
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& other) {
    parts_.push_back(other);
    cudnnBackendDescriptor_t raw = other.get();
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void*>(&raw));
  }
  Descriptor& set_handle(cudnnBackendAttributeName_t name) {
    cudnnHandle_t raw = handle();
    return set(name, CUDNN_TYPE_HANDLE, static_cast<const void*>(&raw));
  }
  Descriptor& finalize() {
    CUDNN_CHECKED(cudnnBackendFinalize, get());
    return *this;
  }

  // Returns how many there are.
  int64_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, void* values, size_t room) const {
    int64_t count = 0;
    CUDNN_CHECKED(cudnnBackendGetAttribute, get(), name, type, static_cast<int64_t>(room), &count, values);
    return count;
  }
  std::vector<Descriptor> read(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type, size_t room) const {
    std::vector<Descriptor> found;
    std::vector<cudnnBackendDescriptor_t> raw(room);
    for (auto& slot : raw) slot = found.emplace_back(type).get();
    const int64_t count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<void*>(raw.data()), room);
    found.erase(found.begin() + std::min<int64_t>(count, std::ssize(found)), found.end());
    return found;
  }

 private:
  std::vector<Descriptor> parts_;  // kept alive with it
  std::shared_ptr<void> owned_;
};

// Not finalized yet.
Descriptor describe_tensor(DType dtype, const Dims& dims, const Dims& strides, int64_t id);
Descriptor graph_of(const Descriptor& operation);
// Best first.
std::vector<Descriptor> suggested_engines(const Descriptor& graph, cudnnBackendHeurMode_t mode);

}  // namespace onnxvet::cuda::cudnn
