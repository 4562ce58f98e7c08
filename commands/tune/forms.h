#pragma once

#include <future>
#include <map>
#include <mutex>

#include "ir/model.h"
#include "onnxvet/tune.h"

namespace onnxvet::commands::tuning {

using Flags = std::vector<Tuning::Flag>;

// What `optimize` makes of the original with some more flags.
struct Form {
  Flags flags;
  std::optional<ir::Model> model;  // nothing if its validation failed
  Report report;
  std::string fingerprint;  // equal for equal graphs

  // The flags that repeat what its runs decided: the rewrites that they took back, and what stayed in float32.
  Flags findings() const;
};
using SharedForm = std::shared_ptr<const Form>;

// Makes forms of one model. Threads may share it. Each call throws Error as `optimize` does.
class Forms {
 public:
  // Both must outlive it. Of the options, those of precision count only through flags.
  Forms(const ir::Model& original, const OptimizeOptions& options);

  // Rewritten without a run, once for the same flags.
  SharedForm draft(const Flags& flags);
  // Lets go of the drafts that nobody holds.
  void forget_unused();

  // With --fuse measured, and otherwise like a draft.
  SharedForm measured() const;

  enum class Depth : uint8_t {
    Quick,  // on the CPU, at the cheapest test shape: for a form that its session has run at all of them
    Full,   // as the options say: to find the rewrite at fault
  };
  SharedForm validated(const Flags& flags, Depth depth) const;

 private:
  OptimizeOptions options_with(const Flags& flags) const;
  OptimizeOptions options_for_draft(const Flags& flags) const;
  Shapes cheapest(const RunOptions& run) const;
  SharedForm make(const Flags& flags, const OptimizeOptions& options) const;

  const ir::Model& original_;
  const OptimizeOptions& options_;
  std::mutex mutex_;
  std::map<Flags, std::shared_future<SharedForm>> drafts_;
};

}  // namespace onnxvet::commands::tuning
