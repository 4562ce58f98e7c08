#pragma once

#include <algorithm>
#include <memory>

#include "ir/dtype.h"
#include "runtime/cuda/device/device.h"
#include "runtime/cuda/device/dims.h"
#include "runtime/cuda/device/errors.h"

namespace onnxvet::ir {
class Tensor;
}

namespace onnxvet::cuda {

using ir::DType;

// Memory whose element type a kernel learns when it runs, so that one kernel serves every type.
struct View {
  void* data = nullptr;
  DType dtype = DType::Undefined;
};

// Kernels take floats, integers and bool.
void support_only_numeric(DType dtype);

class Tensor;

// Work that is put off until its result is read, so that the next operator may fold it into its own.
class Deferred {
 public:
  virtual ~Deferred() = default;
  virtual void compute(const Tensor& into) const = 0;
};

// Packed, row-major and cheap to copy. Only its maker writes to it.
class Tensor {
 public:
  Tensor() = default;
  // Uninitialized. A tensor that is too large for the host goes to Place::Constant instead.
  Tensor(DType dtype, Dims dims, Place place = Place::Varying);
  Tensor(DType dtype, Dims dims, std::shared_ptr<const Deferred> work);
  // Uploaded when a kernel first reads it.
  static Tensor constant(const ir::Tensor& values);
  static Tensor varying(const ir::Tensor& values);
  static Tensor list(const Dims& values);
  static Tensor integer(int64_t value, DType dtype = DType::Int64);
  static Tensor real(double value, DType dtype = DType::Float32);

  explicit operator bool() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int64_t rank() const { return static_cast<int64_t>(dims_.size()); }
  // A negative axis counts from the back.
  int64_t dim(int64_t axis) const { return dims_[resolve_axis(axis, rank())]; }
  int64_t count() const { return count_; }
  size_t bytes() const;
  Place place() const;
  Tensor reshaped(Dims dims) const;

  // The address for a kernel that runs in `place`. Null for an absent tensor.
  void* address(Place place = Place::Varying) const;
  template <class T>
  T* data(Place place = Place::Varying) const {
    return static_cast<T*>(address(place));
  }
  View view(Place place = Place::Varying) const { return {.data = address(place), .dtype = dtype_}; }

  const Deferred* deferred() const;
  // Does any deferred work now.
  void settle() const;
  bool is_shared() const { return storage_.use_count() > 1; }

  // These wait for the GPU, unless the host has the values.
  ir::Tensor to_host() const;
  Dims ints() const;
  std::vector<double> doubles() const;
  int64_t only_int() const;
  double only_double() const;

 private:
  struct Storage;

  DType dtype_ = DType::Undefined;
  Dims dims_;
  int64_t count_ = 0;
  std::shared_ptr<Storage> storage_;
};

// Where a result of these tensors belongs. Absent ones do not count.
template <class... Tensors>
Place place_of(const Tensors&... tensors) {
  return std::max({Place::Host, (tensors ? tensors.place() : Place::Host)...});
}

}  // namespace onnxvet::cuda
