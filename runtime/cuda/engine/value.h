#pragma once

#include <vector>

#include "runtime/cuda/device/tensor.h"

namespace onnxvet::cuda {

// What flows along an edge of the graph. An optional is its content, or None.
struct Value {
  enum class Kind : uint8_t { Unset, None, Tensor, Sequence };

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): each is a Value
  Value(cuda::Tensor one) : kind(Kind::Tensor), tensor(std::move(one)) {}
  Value(std::vector<cuda::Tensor> many) : kind(Kind::Sequence), items(std::move(many)) {}
  // NOLINTEND(google-explicit-constructor)
  static Value none() {
    Value value;
    value.kind = Kind::None;
    return value;
  }

  const cuda::Tensor& as_tensor() const {
    require(kind == Kind::Tensor, "an input is missing, or is no tensor");
    return tensor;
  }
  const std::vector<cuda::Tensor>& as_sequence() const {
    require(kind == Kind::Sequence, "an input is missing, or is no sequence");
    return items;
  }

  Kind kind = Kind::Unset;
  cuda::Tensor tensor;
  std::vector<cuda::Tensor> items;
};

}  // namespace onnxvet::cuda
