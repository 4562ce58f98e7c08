#include "runtime/cuda/engine/executor.h"

#include <chrono>

#include "onnxvet/error.h"
#include "runtime/cuda/probe/probe.h"
#include "support/text.h"

namespace onnxvet::cuda {
namespace {

using runtime::BackendError;
using runtime::Failure;

// "float[1,3,8,8], float[4,3,1,1]"
std::string input_shapes(const Call& call) {
  std::vector<std::string> shapes;
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Tensor& x = call.value(i).tensor;
    if (x) shapes.push_back(text("{}{}", ir::name_of(x.dtype()), list_text(x.dims())));
  }
  return join(shapes, ", ");
}

Failure located(Failure failure, const Step& step, const std::string& shapes = {}) {
  if (!failure.node.empty()) return failure;
  failure.node = step.node.name;
  failure.op = step.node.op;
  failure.shapes = failure.shapes.empty() ? shapes : text("{}; {}", shapes, failure.shapes);
  return failure;
}

Failure no_kernel(const Step& step, std::string_view what) {
  const std::string op = step.node.qualified_op();
  return {.kind = Failure::Kind::Unsupported,
          .message = what.empty() ? text("the CUDA backend has no kernel for {} of opset {}", op, step.opset)
                                  : text("the CUDA backend has no kernel for {} with {}", op, what)};
}

}  // namespace

Executor::Executor(const Program& program, const runtime::SessionOptions& options, runtime::Backend* fallback)
    : program_(program), options_(options), frame_(program.constants.size()) {
  if (fallback && options.cpu_fallback) fallback_.emplace(*fallback, program.ir_version);
  for (const Step& step : program.steps) {
    const bool can_run = step.implementation || (fallback_ && step.bodies.empty());
    if (!can_run) throw BackendError(located(no_kernel(step, {}), step));
  }
  for (Slot slot = 0; slot < frame_.size(); ++slot) {
    if (program.constants[slot]) frame_[slot] = program.constants[slot];
  }
}

Executor::Outcome Executor::run(std::vector<Value> inputs, Mode mode) {
  mode_ = mode;
  outcome_ = {};
  reported_on_cpu_.assign(program_.steps.size(), false);
  reported_by_probe_.assign(program_.steps.size(), false);
  const uint64_t downloads_before = device::varying_downloads();
  try {
    outcome_.outputs = run_block(program_.main, std::move(inputs));
  } catch (...) {
    clear_frame();
    throw;
  }
  clear_frame();
  outcome_.replayable = outcome_.nodes_on_cpu.empty() && device::varying_downloads() == downloads_before;
  return std::move(outcome_);
}

void Executor::await_completion() const {
  device::synchronize();
  if (const auto step = device::take_fault()) {
    throw BackendError(located({.message = "an index is out of range"}, program_.steps.at(*step)));
  }
}

void Executor::clear_frame() {
  for (Slot slot = 0; slot < frame_.size(); ++slot) {
    if (frame_[slot].kind != Value::Kind::Unset && !program_.constants[slot]) frame_[slot] = {};
  }
}

std::vector<Value> Executor::run_block(const Block& block, std::vector<Value> arguments) {
  require(arguments.size() == block.inputs.size(), "a subgraph takes another number of inputs");
  for (size_t i = 0; i < arguments.size(); ++i) frame_[block.inputs[i]] = std::move(arguments[i]);
  const bool timed = mode_ == Mode::TimingNodes && &block == &program_.main;
  for (const Step* step : block.steps) timed ? time_step(*step) : run_step(*step);
  std::vector<Value> results;
  results.reserve(block.outputs.size());
  for (const Slot slot : block.outputs) results.emplace_back(frame_[slot]).tensor.settle();
  return results;
}

void Executor::time_step(const Step& step) {
  device::synchronize();
  const auto start = std::chrono::steady_clock::now();
  run_step(step);
  for (const Slot slot : step.outputs) frame_[slot].tensor.settle();
  device::synchronize();
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  outcome_.node_ms.emplace_back(step.node.name, elapsed.count());
}

void Executor::run_step(const Step& step) {
  const Call call(*this, step);
  device::enter_step(step.index);
  try {
    if (mode_ == Mode::Probing) probe_step(step, call);
    compute(step, call);
  } catch (const BackendError& error) {
    throw BackendError(located(error.failure, step, input_shapes(call)));
  } catch (const Unsupported& gap) {
    throw BackendError(located(no_kernel(step, gap.what()), step, input_shapes(call)));
  } catch (const Error& error) {
    // An invalid node is best described by the call that it breaks.
    Failure failure =
        reported_by_probe_[step.index] ? outcome_.probe_failures.back() : Failure{.message = error.what()};
    failure.kind = Failure::Kind::Failed;
    throw BackendError(located(std::move(failure), step, input_shapes(call)));
  }
  for (const Slot slot : step.dying) frame_[slot] = {};
}

void Executor::compute(const Step& step, const Call& call) {
  try {
    support_only(step.implementation != nullptr, "");
    step.implementation->run(call);
    for (const Slot slot : step.outputs) {
      support_only(!is_read(slot) || frame_[slot].kind != Value::Kind::Unset, "that many outputs");
      // Deferred work would be done again by each reader.
      if (program_.reads[slot] > 1) frame_[slot].tensor.settle();
    }
  } catch (const Unsupported&) {
    if (!fallback_ || !step.bodies.empty()) throw;
    fallback_->run(call);
    if (!reported_on_cpu_[step.index]) outcome_.nodes_on_cpu.push_back(step.node.name);
    reported_on_cpu_[step.index] = true;
  }
}

void Executor::probe_step(const Step& step, const Call& call) {
  if (reported_by_probe_[step.index]) return;
  if (auto failure = probe(call)) {
    outcome_.probe_failures.push_back(located(std::move(*failure), step, input_shapes(call)));
    reported_by_probe_[step.index] = true;
  }
}

}  // namespace onnxvet::cuda
