#pragma once

#include "runtime/cuda/engine/executor.h"

namespace onnxvet::cuda {

class CudaSession final : public runtime::Session {
 public:
  CudaSession(const ir::Model& model, const runtime::SessionOptions& options, const Program::ConstantMaker& constants,
              runtime::Backend* fallback);
  ~CudaSession() override;

  runtime::RunResult run(const runtime::Feeds& feeds) override;
  runtime::RunResult run_expecting(const runtime::Feeds& feeds, const runtime::Expectations& expectations) override;
  // Tunes for these shapes and records a CUDA graph, which later runs without the probe replay too.
  runtime::Timing time(const runtime::Feeds& feeds, int runs, bool per_node) override;

 private:
  struct Replay;

  std::vector<Value> upload_inputs(const runtime::Feeds& feeds) const;
  runtime::RunResult collect(const std::vector<Value>& outputs, const runtime::Expectations& expectations) const;
  runtime::RunResult execute(const runtime::Feeds& feeds, Executor::Mode mode,
                             const runtime::Expectations& expectations = {});
  void record(const runtime::Feeds& feeds);
  bool can_replay(const runtime::Feeds& feeds) const;

  Program program_;
  Executor executor_;
  std::unique_ptr<Replay> replay_;
};

}  // namespace onnxvet::cuda
