#include "target/condition.h"

#include <algorithm>

#include "ir/symbolic/symbols.h"
#include "support/text.h"

namespace onnxvet::target {
namespace {

using Truth = Condition::Truth;
using Source = ir::Symbol::Source;

// A longer one tells a reader nothing, and differs from layer to layer.
constexpr size_t kLongestFormula = 80;

}  // namespace

std::string Condition::words() const {
  if (join_ == Join::None) return words_;
  std::vector<std::string> parts;
  for (const Condition& part : parts_) {
    const bool needs_brackets = join_ == Join::And && part.join_ == Join::Or;
    std::string own = needs_brackets ? "(" + part.words() + ")" : part.words();
    if (std::ranges::count(parts, own) == 0) parts.push_back(std::move(own));
  }
  return onnxvet::join(parts, join_ == Join::And ? " and " : " or ");
}

bool Condition::means_zero(const ir::Dim& size) const {
  return !std::holds_alternative<std::monostate>(empty_) && empty_ == is_zero(size).empty_;
}

bool Condition::includes(const Condition& other) const { return std::ranges::find(parts_, other) != parts_.end(); }

Condition Condition::join(Join how, Truth truth, const Condition& a, const Condition& b) {
  Condition joined(truth, "");
  joined.join_ = how;
  for (const Condition* side : {&a, &b}) {
    for (const Condition& part : side->join_ == how ? side->parts_ : std::vector{*side}) {
      if (!joined.includes(part)) joined.parts_.push_back(part);
    }
  }
  return joined.parts_.size() == 1 ? a : joined;
}

Condition operator&(const Condition& a, const Condition& b) {
  if (a.never() || b.never()) return false;
  if (a.always()) return b.always() && b.words_.empty() ? a : b;
  if (b.always()) return a;
  return Condition::join(Condition::Join::And, std::min(a.truth(), b.truth()), a, b);
}

Condition operator|(const Condition& a, const Condition& b) {
  if (a.always() || b.never()) return a;
  if (b.always() || a.never()) return b;
  return Condition::join(Condition::Join::Or, std::max(a.truth(), b.truth()), a, b);
}

Condition exceeds(const ir::Dim& dim, int64_t limit) {
  const ir::Bounds range = ir::bounds(dim);
  if (range.low > limit || range.high <= limit) return range.low > limit;
  return violated_if(text("{} > {}", to_string(dim), limit));
}

Condition equal(const ir::Dim& a, const ir::Dim& b) {
  if (a == b) return true;
  if (ir::provably_different(a, b)) return false;
  return violated_if(text("{} = {}", to_string(a), to_string(b)));
}

Condition unequal(const ir::Dim& a, const ir::Dim& b) {
  if (a == b) return false;
  if (ir::provably_different(a, b)) return true;
  return violated_if(text("{} differs from {}", to_string(a), to_string(b)));
}

Condition is_one(const ir::Dim& dim) { return equal(dim, 1); }

Condition is_zero(const ir::Dim& dim) {
  Condition zero = equal(dim, 0);
  if (zero.truth() != Truth::If) return zero;
  zero.truth_ = Truth::IfEmpty;
  zero.empty_ = dim;
  if (ir::is_opaque(dim) || zero.words_.size() > kLongestFormula) zero.words_ = "a computed size is 0";
  for (const ir::Symbol* symbol : ir::symbols_of(dim)) {
    if (symbol->source != Source::Data && symbol->source != Source::Untracked) continue;
    zero.truth_ = Truth::IfNothingFound;
    zero.empty_ = symbol->origin;
    zero.words_ = symbol->source == Source::Data ? text("the node '{}' finds nothing", symbol->origin)
                                                 : text("the result of '{}' is empty", symbol->origin);
    break;
  }
  return zero;
}

Condition is_empty(const ir::Value* value) {
  Condition empty;
  if (!value || !value->shape()) return empty;
  for (const ir::Dim& dim : *value->shape()) empty = empty | is_zero(dim);
  return empty;
}

bool may_have_elements(const ir::Value* value) {
  if (!value || !value->shape()) return true;
  for (const ir::Dim& dim : *value->shape()) {
    if (dim.number() == 0) return false;
  }
  return true;
}

}  // namespace onnxvet::target
