#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace onnxvet::ir {

struct Expression;  // ir/symbolic/expression.h

// A whole number or an expression over symbols, in a normal form. It is a size, or an element of a small
// integer tensor. Immutable.
class Dim {
 public:
  Dim(int64_t number = 0) : number_(number) {}  // NOLINT(google-explicit-constructor): a number is a Dim
  explicit Dim(std::shared_ptr<const Expression> expression) : expression_(std::move(expression)) {}

  bool is_number() const { return !expression_; }
  std::optional<int64_t> number() const { return expression_ ? std::nullopt : std::optional(number_); }
  // Null for a number.
  const Expression* expression() const { return expression_.get(); }

 private:
  int64_t number_ = 0;
  std::shared_ptr<const Expression> expression_;
};

// True if the two are provably equal. False means "not proven", not "different".
bool operator==(const Dim& a, const Dim& b);
// True if they differ at every size that the symbols can take.
bool provably_different(const Dim& a, const Dim& b);

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
Dim floor_divide(const Dim& a, const Dim& b);
Dim minimum(const Dim& a, const Dim& b);
Dim maximum(const Dim& a, const Dim& b);
// The size of an axis where sizes `a` and `b` broadcast.
Dim broadcast(const Dim& a, const Dim& b);

// Inclusive. INT64_MIN and INT64_MAX stand for no bound.
struct Bounds {
  int64_t low;
  int64_t high;
};
Bounds bounds(const Dim& dim);

uint64_t hash(const Dim& dim);
// "7", "2*h+1"
std::string to_string(const Dim& dim);

}  // namespace onnxvet::ir
