#pragma once

#include "onnxvet/report.h"
#include "target/support.h"

namespace onnxvet::report {

inline bool lacks_kernel(const Rejection& rejection) { return rejection.constraint == target::kNoKernel; }

// Only these are shown as rejected. The other rewrites were right, and merely not made.
inline bool would_break(const Rejection& rejection) {
  // Other rules speak up about a limit or a flag. These do about a fused node that would fail.
  if (rejection.by == Rejection::By::Rule) return rejection.rule.starts_with("fuse-conv/");
  return rejection.by == Rejection::By::Execution ||
         (rejection.by == Rejection::By::Constraint && !lacks_kernel(rejection));
}

}  // namespace onnxvet::report
