#include "runtime/cuda/backend.h"

#include <map>
#include <tuple>

#include "onnxvet/error.h"
#include "runtime/cuda/engine/session.h"
#include "runtime/cuda/libraries/cudnn.h"
#include "support/text.h"

namespace onnxvet::cuda {
namespace {

using runtime::BackendError;
using runtime::Failure;

bool has_convolution(const ir::Model& model) {
  bool found = false;
  const auto look = [&](const ir::Node& node) { found |= node.op.find("Conv") != std::string::npos; };
  ir::for_each_node(*model.graph, look);
  for (const ir::Function& function : model.functions) ir::for_each_node(*function.body, look);
  return found;
}

// Models that share a weight's bytes share its copy on the GPU.
class Weights {
 public:
  Tensor find(const ir::Tensor& values) {
    if (values.bytes().size() < kSmallest) return Tensor::constant(values);
    Tensor& shared = by_address_[{values.bytes().data(), values.count(), values.dtype()}];
    if (!shared) shared = Tensor::constant(values);  // which keeps the bytes alive, so the address stays theirs
    return shared.reshaped(values.dims());
  }

  void drop_unused() {
    std::erase_if(by_address_, [](const auto& entry) { return !entry.second.is_shared(); });
  }

 private:
  static constexpr size_t kSmallest = 256;
  std::map<std::tuple<const void*, int64_t, DType>, Tensor> by_address_;
};

class CudaBackend final : public runtime::Backend {
 public:
  explicit CudaBackend(runtime::Backend* fallback) : fallback_(fallback) { device::start(); }

  std::string device() override {
    device::await();
    return text("{}, cuDNN {}", device::name(), cudnn::version());
  }

  std::unique_ptr<runtime::Session> open(const ir::Model& model, const runtime::SessionOptions& options) override {
    if (has_convolution(model)) cudnn::start();
    try {
      const auto constants = [this](const ir::Tensor& values) { return weights_.find(values); };
      auto session = std::make_unique<CudaSession>(model, options, constants, fallback_);
      device::await();
      weights_.drop_unused();
      return session;
    } catch (const Unsupported& gap) {
      throw BackendError({.kind = Failure::Kind::Unsupported, .message = gap.what()});
    } catch (const Error& error) {
      throw BackendError({.kind = Failure::Kind::Refused, .message = error.what()});
    }
  }

 private:
  runtime::Backend* fallback_;
  Weights weights_;
};

}  // namespace

std::unique_ptr<runtime::Backend> make_backend(runtime::Backend* fallback) {
  return std::make_unique<CudaBackend>(fallback);
}

}  // namespace onnxvet::cuda
