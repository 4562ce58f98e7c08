#pragma once

#include "onnxvet/report.h"
#include "onnxvet/tune.h"

// The names that every form of a report uses.
namespace onnxvet::report {

inline const char* word(Verdict::Status status) {
  constexpr const char* kWords[] = {"verified", "failed", "not checked"};
  return kWords[static_cast<size_t>(status)];
}

inline const char* word(Rejection::By by) {
  constexpr const char* kWords[] = {"rule", "constraint", "cost", "execution", "user"};
  return kWords[static_cast<size_t>(by)];
}

inline const char* word(Tuning::Choice::Outcome outcome) {
  constexpr const char* kWords[] = {"kept", "no gain", "slower", "wrong", "failed", "not tried"};
  return kWords[static_cast<size_t>(outcome)];
}

inline const char* word(Finding::Severity severity) { return severity == Finding::Severity::Error ? "error" : "note"; }

}  // namespace onnxvet::report
