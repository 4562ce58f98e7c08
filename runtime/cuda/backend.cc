#include "runtime/cuda/backend.h"

#include "onnxvet/error.h"
#include "runtime/cuda/engine/session.h"
#include "runtime/cuda/engine/weights.h"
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
