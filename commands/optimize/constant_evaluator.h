#pragma once

#include "passes/engine/context.h"
#include "runtime/backends.h"

namespace onnxvet::commands {

// Computes constants on ONNX Runtime's CPU provider. Its worker starts with the first node that needs it.
class WorkerEvaluator : public passes::Evaluator {
 public:
  explicit WorkerEvaluator(runtime::BackendOptions options = {});
  std::optional<std::vector<ir::Tensor>> evaluate(const ir::Model& model, const ir::Node& node) override;

 private:
  runtime::BackendOptions options_;
  std::unique_ptr<runtime::Backend> backend_;
  std::vector<std::string> too_slow_;  // labels of nodes that ran out of time or memory
};

}  // namespace onnxvet::commands
