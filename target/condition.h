#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ir/graph.h"

namespace onnxvet::target {

// A statement about sizes that may be symbolic: false, true, or true at some sizes.
class Condition {
 public:
  // In rising order of concern. The caller can avoid an empty input, but not an empty result of a search.
  enum class Truth : uint8_t { Never, IfEmpty, IfNothingFound, If, Always };

  Condition(bool truth = false)  // NOLINT(google-explicit-constructor): a bool is a Condition
      : truth_(truth ? Truth::Always : Truth::Never) {}
  Condition(Truth truth, std::string words) : truth_(truth), words_(std::move(words)) {}

  Truth truth() const { return truth_; }
  bool never() const { return truth_ == Truth::Never; }
  bool always() const { return truth_ == Truth::Always; }
  // At which sizes it is true ("batch > 65535"). Where it always is, optionally the numbers that make it so.
  std::string words() const;
  // Whether it says just that `size` is 0.
  bool means_zero(const ir::Dim& size) const;

  bool operator==(const Condition&) const = default;
  friend Condition operator&(const Condition& a, const Condition& b);
  friend Condition operator|(const Condition& a, const Condition& b);
  friend Condition is_zero(const ir::Dim& dim);

 private:
  enum class Join : uint8_t { None, And, Or };
  static Condition join(Join how, Truth truth, const Condition& a, const Condition& b);
  bool includes(const Condition& other) const;

  Truth truth_;
  std::string words_;  // of a single statement
  // For a statement that something is empty: the size, or the node whose findings it counts.
  std::variant<std::monostate, ir::Dim, std::string> empty_;
  Join join_ = Join::None;
  std::vector<Condition> parts_;
};

inline Condition violated(std::string numbers) { return {Condition::Truth::Always, std::move(numbers)}; }
inline Condition violated_if(std::string when) { return {Condition::Truth::If, std::move(when)}; }

Condition exceeds(const ir::Dim& dim, int64_t limit);
Condition is_one(const ir::Dim& dim);
Condition is_zero(const ir::Dim& dim);
Condition equal(const ir::Dim& a, const ir::Dim& b);
Condition unequal(const ir::Dim& a, const ir::Dim& b);

// Never, for an omitted value or one of unknown rank.
Condition is_empty(const ir::Value* value);
// False only if the value is empty at every size.
bool may_have_elements(const ir::Value* value);

}  // namespace onnxvet::target
