#pragma once

#include <future>
#include <mutex>
#include <vector>

#include "validate/executor.h"

namespace onnxvet::commands::tuning {

// Worker processes, each for one session at a time. So sessions open side by side, and a crash takes only its own.
// A GPU's worker takes seconds to start and to end, so they start ahead, serve again, and end in the background.
// Threads may share it.
class Workers {
 public:
  Workers(runtime::BackendKind kind, const RunOptions& options, size_t started_ahead);
  ~Workers() { keep_idle(0); }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  validate::Executor take();
  // Its sessions are closed. One in which something failed is not used again.
  void give_back(validate::Executor worker, bool is_sound);
  // Ends the idle ones beyond this number, which hold memory.
  void keep_idle(size_t count);

 private:
  void dismiss(validate::Executor worker);

  runtime::BackendKind kind_;
  const RunOptions& options_;
  std::mutex mutex_;
  std::vector<validate::Executor> idle_;
  std::vector<std::future<void>> ending_;
};

}  // namespace onnxvet::commands::tuning
