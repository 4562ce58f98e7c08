#include "target/condition.h"

#include "ir/symbolic/symbols.h"
#include "support/text.h"

namespace onnxvet::target {
namespace {

using Truth = Condition::Truth;
using Source = ir::Symbol::Source;

std::string joined(const Condition& a, std::string_view conjunction, const Condition& b) {
  if (a.words().find(b.words()) != std::string::npos) return a.words();
  return text("{} {} {}", a.words(), conjunction, b.words());
}

std::string grouped(const Condition& condition) {
  const bool has_alternatives = condition.words().find(" or ") != std::string::npos;
  return has_alternatives ? "(" + condition.words() + ")" : condition.words();
}

}  // namespace

Condition operator&(const Condition& a, const Condition& b) {
  if (a.never() || b.never()) return false;
  if (a.always()) return b.always() && b.words().empty() ? a : b;
  if (b.always()) return a;
  return {std::min(a.truth(), b.truth()), joined({a.truth(), grouped(a)}, "and", {b.truth(), grouped(b)})};
}

Condition operator|(const Condition& a, const Condition& b) {
  if (a.always() || b.never()) return a;
  if (b.always() || a.never()) return b;
  return {std::max(a.truth(), b.truth()), joined(a, "or", b)};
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
  for (const ir::Symbol* symbol : ir::symbols_of(dim)) {
    if (symbol->source == Source::Data)
      return {Truth::IfNothingFound, text("the node '{}' finds nothing", symbol->origin)};
    if (symbol->source == Source::Untracked)
      return {Truth::IfNothingFound, text("the result of '{}' is empty", symbol->origin)};
  }
  return {Truth::IfEmpty, zero.words()};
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
