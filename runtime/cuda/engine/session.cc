#include "runtime/cuda/engine/session.h"

#include <chrono>

#include "runtime/cuda/engine/transfer.h"
#include "runtime/cuda/kernels/comparison.h"
#include "runtime/element_error.h"
#include "support/text.h"

namespace onnxvet::cuda {

using runtime::BackendError;
using runtime::Datum;
using runtime::Expectations;
using runtime::Feeds;

namespace {

constexpr int kWarmUpRuns = 3;

class Tuning {
 public:
  Tuning() { device::set_tuning(true); }
  ~Tuning() { device::set_tuning(false); }
  Tuning(const Tuning&) = delete;
  Tuning& operator=(const Tuning&) = delete;
};

bool is_plain(const Datum& datum) {
  return datum.kind == ir::Kind::Tensor && datum.tensors.size() == 1 && ir::is_numeric(datum.tensors[0].dtype());
}

bool fits(const ir::Tensor& given, const ir::Declaration& declared) {
  if (declared.dtype != DType::Undefined && declared.dtype != given.dtype()) return false;
  if (!declared.shape) return true;
  return std::ranges::equal(*declared.shape, given.dims(), [](const ir::DeclaredDim& dim, int64_t size) {
    return !dim.is_fixed() || dim.size == size;
  });
}

Value upload_input(const Program::Input& input, const Feeds& feeds) {
  const auto fed = feeds.find(input.name);
  if (fed == feeds.end()) {
    if (input.preset) return input.preset;
    if (input.declared.kind == ir::Kind::Optional) return Value::none();
    throw BackendError({.message = text("the input '{}' was not given", input.name)});
  }
  if (input.declared.kind == ir::Kind::Tensor && is_plain(fed->second) &&
      !fits(fed->second.tensors[0], input.declared)) {
    const ir::Tensor& given = fed->second.tensors[0];
    throw BackendError({.message = text("the input '{}' does not take {}{}", input.name, ir::name_of(given.dtype()),
                                        list_text(given.dims()))});
  }
  return upload(fed->second);
}

// The largest error, if the output lies on the GPU and is as expected.
std::optional<double> error_if_met(const Value& output, const runtime::Expectation& expectation) {
  const Tensor& actual = output.tensor;
  const ir::Tensor& expected = expectation.values;
  if (output.kind != Value::Kind::Tensor || actual.place() == Place::Host || !ir::is_numeric(actual.dtype()) ||
      actual.dtype() != expected.dtype() || !std::ranges::equal(actual.dims(), expected.dims())) {
    return std::nullopt;
  }
  const double error = largest_error(Tensor::varying(expected), actual, expectation.magnitude);
  return error < runtime::kMismatch && error <= expectation.tolerance ? std::optional(error) : std::nullopt;
}

}  // namespace

struct CudaSession::Replay {
  std::map<std::string, Tensor> inputs;
  std::vector<Value> outputs;
  device::Recording recording;
};

CudaSession::CudaSession(const ir::Model& model, const runtime::SessionOptions& options,
                         const Program::ConstantMaker& constants, runtime::Backend* fallback)
    : program_(model, constants), executor_(program_, options, fallback) {}

CudaSession::~CudaSession() = default;

std::vector<Value> CudaSession::upload_inputs(const Feeds& feeds) const {
  std::vector<Value> inputs;
  inputs.reserve(program_.inputs.size());
  for (const Program::Input& input : program_.inputs) inputs.push_back(upload_input(input, feeds));
  return inputs;
}

runtime::RunResult CudaSession::collect(const std::vector<Value>& outputs, const Expectations& expectations) const {
  runtime::RunResult result{.outputs = std::vector<Datum>(outputs.size())};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto expected = expectations.find(i);
    if (const auto error = expected == expectations.end() ? std::nullopt : error_if_met(outputs[i], expected->second)) {
      result.met[i] = *error;
      continue;
    }
    Datum& datum = result.outputs[i] = download(outputs[i]);
    if (datum.kind == ir::Kind::Tensor && program_.main.declared_outputs[i].kind == ir::Kind::Optional) {
      datum.kind = ir::Kind::Optional;
    }
  }
  executor_.await_completion();
  return result;
}

runtime::RunResult CudaSession::run(const Feeds& feeds) { return run_expecting(feeds, {}); }

runtime::RunResult CudaSession::run_expecting(const Feeds& feeds, const Expectations& expectations) {
  return execute(feeds, executor_.options().probe ? Executor::Mode::Probing : Executor::Mode::Plain, expectations);
}

runtime::RunResult CudaSession::execute(const Feeds& feeds, Executor::Mode mode, const Expectations& expectations) {
  device::synchronize();
  device::take_fault();  // that of a run which failed for another reason
  if (mode == Executor::Mode::Plain && can_replay(feeds)) {
    for (const auto& [name, input] : replay_->inputs) {
      device::upload(input.address(), feeds.at(name).tensors[0].bytes().data(), input.bytes(), Place::Varying);
    }
    replay_->recording.launch();
    return collect(replay_->outputs, expectations);
  }
  Executor::Outcome outcome = executor_.run(upload_inputs(feeds), mode);
  runtime::RunResult result = collect(outcome.outputs, expectations);
  result.probe_failures = std::move(outcome.probe_failures);
  result.nodes_on_cpu = std::move(outcome.nodes_on_cpu);
  return result;
}

bool CudaSession::can_replay(const Feeds& feeds) const {
  return replay_ && std::ranges::equal(feeds, replay_->inputs, [](const auto& fed, const auto& recorded) {
           return fed.first == recorded.first && is_plain(fed.second) &&
                  fed.second.tensors[0].dtype() == recorded.second.dtype() &&
                  fed.second.tensors[0].dims() == recorded.second.dims();
         });
}

// Runs the model a second time while a CUDA graph is captured. That graph has its addresses and branches built in, so
// it serves only if no step went to the CPU or made the host wait for a value, and only for inputs of these shapes.
void CudaSession::record(const Feeds& feeds) {
  replay_.reset();
  const std::vector<Value> inputs = upload_inputs(feeds);
  // This run also loads the libraries and chooses the plans, which cannot be done while recording.
  const bool replayable = executor_.run(inputs, Executor::Mode::Plain).replayable;
  executor_.await_completion();
  if (!replayable || !std::ranges::all_of(feeds, [](const auto& fed) { return is_plain(fed.second); })) return;
  auto replay = std::make_unique<Replay>();
  replay->outputs = executor_.run(inputs, Executor::Mode::Plain).outputs;
  replay->recording.finish();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (feeds.contains(program_.inputs[i].name)) replay->inputs[program_.inputs[i].name] = inputs[i].tensor;
  }
  replay_ = std::move(replay);
}

runtime::Timing CudaSession::time(const Feeds& feeds, int runs, bool per_node) {
  const Tuning tuning;
  if (!can_replay(feeds)) record(feeds);
  std::vector<double> times;
  for (int run = -kWarmUpRuns; run < std::max(runs, 1); ++run) {
    const auto start = std::chrono::steady_clock::now();
    execute(feeds, Executor::Mode::Plain);
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    if (run >= 0) times.push_back(elapsed.count());
  }
  std::ranges::sort(times);
  runtime::Timing timing{.median_ms = times[times.size() / 2]};
  if (per_node) timing.node_ms = executor_.run(upload_inputs(feeds), Executor::Mode::TimingNodes).node_ms;
  return timing;
}

}  // namespace onnxvet::cuda
