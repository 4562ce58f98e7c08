#pragma once

#include "api/blame.h"

namespace onnxvet::api {

// For Fuse::Measured: times each distinct fusion against its parts, on the runtime that the model is meant for.
class FusionTimer {
 public:
  // Both must outlive it.
  FusionTimer(const ir::Model& original, const OptimizeOptions& options);

  // Why nothing can be timed here, if so.
  const std::optional<std::string>& obstacle() const { return obstacle_; }
  // The fusions that lose.
  std::vector<Blame> losers(const Attempt& attempt, const Rewriter& rewriter);

 private:
  struct Times {
    double unfused_ms;
    double fused_ms;
  };
  std::optional<Times> time(const validate::FragmentPair& pair, const runtime::Feeds& feeds) const;

  const ir::Model& original_;
  const OptimizeOptions& options_;
  std::optional<validate::Witness> witness_;
  std::optional<validate::TestCase> inputs_;
  std::optional<std::string> obstacle_;
  std::map<std::string, std::optional<Times>> times_;  // by what the fragments look like
};

}  // namespace onnxvet::api
