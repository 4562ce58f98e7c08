#pragma once

#include <optional>
#include <vector>

#include "runtime/backend.h"
#include "runtime/cuda/engine/fallback.h"
#include "runtime/cuda/engine/program.h"

namespace onnxvet::cuda {

// Interprets a program: it launches each step's kernels, and waits for the GPU only where a shape depends on data.
class Executor {
 public:
  // `fallback` may be null. Throws BackendError for an operator that could run nowhere.
  Executor(const Program& program, const runtime::SessionOptions& options, runtime::Backend* fallback);

  struct Outcome {
    std::vector<Value> outputs;
    std::vector<runtime::Failure> probe_failures;
    std::vector<std::string> nodes_on_cpu;
    std::vector<std::pair<std::string, double>> node_ms;
    bool replayable = false;  // the same launches would serve any inputs of these shapes
  };
  enum class Mode : uint8_t { Plain, Probing, TimingNodes };
  Outcome run(std::vector<Value> inputs, Mode mode);
  // Waits for the GPU, and throws if a kernel met an index out of range.
  void await_completion() const;

  // For Call.
  const runtime::SessionOptions& options() const { return options_; }
  const Value& value(Slot slot) const { return frame_[slot]; }
  bool is_read(Slot slot) const { return program_.reads[slot] > 0; }
  void assign(Slot slot, Value value) { frame_[slot] = std::move(value); }
  std::vector<Value> run_block(const Block& block, std::vector<Value> arguments);

 private:
  void run_step(const Step& step);
  void time_step(const Step& step);
  void compute(const Step& step, const Call& call);
  void probe_step(const Step& step, const Call& call);
  void clear_frame();

  const Program& program_;
  runtime::SessionOptions options_;
  std::optional<Fallback> fallback_;
  std::vector<Value> frame_;
  Mode mode_ = Mode::Plain;
  Outcome outcome_;
  std::vector<bool> reported_on_cpu_;  // both by step, so that a loop reports each once
  std::vector<bool> reported_by_probe_;
};

}  // namespace onnxvet::cuda
