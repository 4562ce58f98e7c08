#pragma once

#include "onnxvet/report.h"
#include "target/support.h"

namespace onnxvet::report {

inline bool lacks_kernel(const Rejection& rejection) { return rejection.constraint == target::kNoKernel; }

// Only these are shown as rejected. The other rewrites were right, and merely not made.
inline bool would_break(const Rejection& rejection) {
  return rejection.by == Rejection::By::Execution ||
         (rejection.by == Rejection::By::Constraint && !lacks_kernel(rejection));
}

}  // namespace onnxvet::report
