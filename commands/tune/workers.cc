#include "commands/tune/workers.h"

#include "validate/executors.h"

namespace onnxvet::commands::tuning {

Workers::Workers(runtime::BackendKind kind, const RunOptions& options, size_t started_ahead)
    : kind_(kind), options_(options) {
  while (idle_.size() < started_ahead) idle_.push_back(validate::start_executor(kind, options));
}

validate::Executor Workers::take() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return validate::start_executor(kind_, options_);
  validate::Executor worker = std::move(idle_.back());
  idle_.pop_back();
  return worker;
}

void Workers::give_back(validate::Executor worker, bool is_sound) {
  const std::scoped_lock lock(mutex_);
  if (is_sound) {
    idle_.push_back(std::move(worker));
  } else {
    dismiss(std::move(worker));
  }
}

void Workers::keep_idle(size_t count) {
  const std::scoped_lock lock(mutex_);
  for (; idle_.size() > count; idle_.pop_back()) dismiss(std::move(idle_.back()));
}

void Workers::dismiss(validate::Executor worker) {
  ending_.push_back(
      std::async(std::launch::async, [backend = std::move(worker.backend)]() mutable { backend.reset(); }));
}

}  // namespace onnxvet::commands::tuning
