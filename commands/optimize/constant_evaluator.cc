#include "commands/optimize/constant_evaluator.h"

#include <algorithm>
#include <array>

#include "ir/copy.h"
#include "ir/ops/versions.h"

namespace onnxvet::commands {
namespace {

// A constant that takes longer, such as the output of an endless Loop, stays unfolded.
constexpr double kTimeLimitSeconds = 10;
constexpr size_t kMostSlowNodes = 3;

}  // namespace

WorkerEvaluator::WorkerEvaluator(runtime::BackendOptions options) : options_(std::move(options)) {
  options_.timeout_seconds = std::min(options_.timeout_seconds, kTimeLimitSeconds);
}

std::optional<std::vector<ir::Tensor>> WorkerEvaluator::evaluate(const ir::Model& model, const ir::Node& node) {
  if (too_slow_.size() >= kMostSlowNodes || std::count(too_slow_.begin(), too_slow_.end(), node.label()) > 0) {
    return std::nullopt;
  }
  std::vector<const ir::Value*> outputs;
  for (const ir::Value* output : node.outputs()) {
    if (output) outputs.push_back(output);
  }
  if (!backend_) backend_ = runtime::start_backend(runtime::BackendKind::OrtCpu, options_);
  try {
    const std::array nodes{&node};
    ir::Model alone = ir::extract(model, nodes, outputs);
    alone.set_opset({}, ir::oldest_equal_opset(node, model.opset()));
    std::vector<ir::Tensor> tensors;
    for (runtime::Datum& datum : backend_->open(alone, {})->run({}).outputs) {
      if (datum.kind != ir::Kind::Tensor) return std::nullopt;
      tensors.push_back(std::move(datum.tensors.front()));
    }
    return tensors;
  } catch (const runtime::BackendError& error) {
    using Kind = runtime::Failure::Kind;
    if (error.failure.kind == Kind::TimedOut || error.failure.kind == Kind::OutOfMemory)
      too_slow_.push_back(node.label());
    return std::nullopt;
  }
}

}  // namespace onnxvet::commands
