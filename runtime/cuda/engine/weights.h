#pragma once

#include <map>

#include "runtime/cuda/device/tensor.h"

namespace onnxvet::cuda {

// Equal weights share one copy on the GPU, also where they come from two files.
class Weights {
 public:
  Tensor find(const ir::Tensor& values);
  // Forgets those that no session holds.
  void drop_unused();

 private:
  std::multimap<size_t, Tensor> by_fingerprint_;
};

}  // namespace onnxvet::cuda
