#pragma once

#include <set>

#include "commands/optimize/blame.h"

namespace onnxvet::commands {

// For Fuse::Measured: times each distinct fusion against its parts, on the runtime that the model is meant for.
class FusionTimer {
 public:
  // All three must outlive it, and the target is not portable.
  FusionTimer(const ir::Model& original, const target::Spec& target, const OptimizeOptions& options);

  // Why nothing can be timed here, if so.
  const std::optional<std::string>& obstacle() const { return obstacle_; }
  // The fusions that lose. One that cannot be timed is judged as with Fuse::Faster.
  std::vector<Blame> losers(const Attempt& attempt, const Rewriter& rewriter);
  // The keys of those.
  const std::set<std::string>& untimed() const { return untimed_; }

 private:
  struct Times {
    double unfused_ms;
    double fused_ms;
  };
  std::optional<Times> time(const validate::FragmentPair& pair, const runtime::Feeds& feeds) const;
  std::optional<Times> time_once(const validate::FragmentPair& pair, const runtime::Feeds& feeds);

  const ir::Model& original_;
  const target::Spec& target_;
  const OptimizeOptions& options_;
  std::optional<validate::Executor> executor_;
  std::optional<validate::TestCase> inputs_;
  std::optional<std::string> obstacle_;
  std::set<std::string> untimed_;
  std::map<std::string, std::optional<Times>> times_;  // by what the fragments look like
};

}  // namespace onnxvet::commands
