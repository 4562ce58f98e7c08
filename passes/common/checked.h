#pragma once

#include <optional>
#include <string>
#include <utility>

#include "passes/engine/rule.h"

namespace onnxvet::passes {

struct Unfit {
  std::string reason;
};

// What a rule's helper found, or the reason for which the rule declines.
template <class T>
class Checked {
 public:
  Checked(T value) : value_(std::move(value)) {}              // NOLINT(google-explicit-constructor)
  Checked(Unfit unfit) : reason_(std::move(unfit.reason)) {}  // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return value_.has_value(); }
  const T& operator*() const { return *value_; }    // NOLINT(bugprone-unchecked-optional-access)
  const T* operator->() const { return &*value_; }  // NOLINT(bugprone-unchecked-optional-access)
  Unfit unfit() const { return {reason_}; }
  Rewrite declined() const { return decline(reason_); }

 private:
  std::optional<T> value_;
  std::string reason_;
};

}  // namespace onnxvet::passes
