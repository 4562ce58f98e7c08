#include "runtime/cuda/device/tensor.h"

#include <optional>
#include <utility>

#include "ir/tensor.h"
#include "support/text.h"

namespace onnxvet::cuda {

struct Tensor::Storage {
  Place place = Place::Varying;
  std::optional<ir::Tensor> host;
  std::shared_ptr<void> memory;
  std::shared_ptr<const Deferred> work;
};

namespace {

// Enough for shapes, pads and scales, and too little for the model's own arithmetic.
bool fits_host(DType dtype, int64_t count) { return count <= (ir::is_float(dtype) ? 8 : 256); }

}  // namespace

void support_only_numeric(DType dtype) {
  if (!ir::is_numeric(dtype)) throw Unsupported(text("type {}", ir::name_of(dtype)));
}

Tensor::Tensor(DType dtype, Dims dims, Place place)
    : dtype_(dtype), dims_(std::move(dims)), count_(product(dims_)), storage_(std::make_shared<Storage>()) {
  support_only_numeric(dtype);
  storage_->place = place == Place::Host && !fits_host(dtype, count_) ? Place::Constant : place;
  if (storage_->place == Place::Host) {
    storage_->host = ir::Tensor(dtype, dims_, Buffer(bytes()).freeze());
  } else {
    storage_->memory = device::allocate(bytes(), storage_->place);
  }
}

Tensor::Tensor(DType dtype, Dims dims, std::shared_ptr<const Deferred> work)
    : dtype_(dtype), dims_(std::move(dims)), count_(product(dims_)), storage_(std::make_shared<Storage>()) {
  support_only_numeric(dtype);
  storage_->work = std::move(work);
}

Tensor Tensor::constant(const ir::Tensor& values) {
  Tensor tensor;
  tensor.dtype_ = values.dtype();
  tensor.dims_ = values.dims();
  tensor.count_ = values.count();
  tensor.storage_ = std::make_shared<Storage>();
  const bool small = ir::is_numeric(values.dtype()) && fits_host(values.dtype(), values.count());
  tensor.storage_->place = small ? Place::Host : Place::Constant;
  tensor.storage_->host = small ? values.aligned() : values;
  return tensor;
}

Tensor Tensor::varying(const ir::Tensor& values) {
  if (!ir::is_numeric(values.dtype())) return constant(values);
  Tensor tensor(values.dtype(), values.dims());
  device::upload(tensor.address(), values.bytes().data(), tensor.bytes(), Place::Varying);
  return tensor;
}

Tensor Tensor::list(const Dims& values) { return constant(ir::Tensor::list(values)); }

Tensor Tensor::integer(int64_t value, DType dtype) {
  support_only_numeric(dtype);
  return constant(ir::Tensor::from_ints(dtype, {}, {&value, 1}));
}

Tensor Tensor::real(double value, DType dtype) {
  support_only_numeric(dtype);
  return constant(ir::Tensor::scalar(dtype, value));
}

size_t Tensor::bytes() const { return product({count_, ir::size_of(dtype_)}); }

Place Tensor::place() const { return storage_->place; }

Tensor Tensor::reshaped(Dims dims) const {
  if (dims == dims_) return *this;
  require(product(dims) == count_, "the shapes differ in their number of elements");
  settle();
  Tensor result = *this;
  result.dims_ = std::move(dims);
  return result;
}

void* Tensor::address(Place place) const {
  if (!storage_) return nullptr;
  support_only_numeric(dtype_);
  if (place == Place::Host) return const_cast<std::byte*>(storage_->host.value().bytes().data());
  settle();
  if (!storage_->memory && storage_->host) {
    storage_->memory = device::allocate(bytes(), Place::Constant);
    device::upload(storage_->memory.get(), storage_->host->bytes().data(), bytes(), Place::Constant);
  }
  return storage_->memory.get();
}

const Deferred* Tensor::deferred() const { return storage_->work.get(); }

void Tensor::settle() const {
  if (!storage_ || !storage_->work) return;
  storage_->memory = device::allocate(bytes(), Place::Varying);
  std::exchange(storage_->work, nullptr)->compute(*this);
}

ir::Tensor Tensor::to_host() const {
  if (storage_->host) return storage_->host->reshaped(dims_);
  Buffer buffer(bytes());
  device::download(buffer.data(), address(), bytes(), place());
  return {dtype_, dims_, std::move(buffer).freeze()};
}

Dims Tensor::ints() const {
  support_only_numeric(dtype_);
  return to_host().ints();
}

std::vector<double> Tensor::doubles() const {
  support_only_numeric(dtype_);
  return to_host().doubles();
}

int64_t Tensor::only_int() const {
  require(count_ == 1, "an input must have one element");
  return ints()[0];
}

double Tensor::only_double() const {
  require(count_ == 1, "an input must have one element");
  return doubles()[0];
}

}  // namespace onnxvet::cuda
