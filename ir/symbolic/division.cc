// Floor division in normal form, and exact division.
#include <algorithm>
#include <numeric>

#include "ir/symbolic/expression.h"

namespace onnxvet::ir {
namespace {

// std::gcd is undefined for INT64_MIN.
int64_t common_divisor(int64_t a, int64_t b) { return a == INT64_MIN || b == INT64_MIN ? 1 : std::gcd(a, b); }

bool remove_factor(Term& term, const Atom& atom) {
  const auto found = std::find_if(term.factors.begin(), term.factors.end(),
                                  [&](const AtomRef& factor) { return factor->id == atom.id; });
  if (found == term.factors.end()) return false;
  term.factors.erase(found);
  return true;
}

std::optional<Dim> divide_term(Term term, const Term& divisor) {
  if (term.coefficient == INT64_MIN || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const AtomRef& factor : divisor.factors) {
    if (!remove_factor(term, *factor)) return std::nullopt;
  }
  return from_term(std::move(term));
}

Bounds quotient_bounds(Bounds dividend, Bounds divisor) {
  if (divisor.low < 0) return kAnyNumber;
  const int64_t least = std::max<int64_t>(divisor.low, 1);
  const int64_t most = std::max(divisor.high, least);
  const auto divide = [](int64_t bound, int64_t by) {
    return bound == INT64_MIN || bound == INT64_MAX ? bound : floor_quotient(bound, by);
  };
  return {divide(dividend.low, dividend.low < 0 ? least : most),
          divide(dividend.high, dividend.high < 0 ? most : least)};
}

Dim quotient_atom(const Dim& a, const Dim& b) {
  return make_atom(Atom::Kind::FloorDivide, {a, b}, quotient_bounds(bounds(a), bounds(b)));
}

// (p/a + rest)/d is (p + a*rest)/(a*d), so that strides multiply.
std::optional<Dim> merge_nested(const Dim& dividend, int64_t divisor) {
  for (const Term& term : dividend.expression()->terms) {
    if (term.coefficient != 1 || term.factors.size() != 1) continue;
    const Atom& inner = *term.factors.front();
    if (inner.kind != Atom::Kind::FloorDivide || inner.arguments[1].number().value_or(0) <= 0) continue;
    const Dim both = inner.arguments[1] * divisor;
    if (!both.is_number()) continue;
    return floor_divide(inner.arguments[0] + (inner.arguments[1] * (dividend - from_term(term))), both);
  }
  return std::nullopt;
}

// Whole multiples leave the quotient, and what stays has a constant in [0, divisor).
//   (6*h + 4*w + 8) / 6  ->  h + 1 + (2*w + 1) / 3
Dim divide_by_number(const Dim& a, int64_t divisor) {
  const int64_t constant = constant_term(a);
  Dim whole = floor_quotient(constant, divisor);
  Terms remainders;
  int64_t common = divisor;
  for (Term& term : terms_of(a)) {
    if (term.factors.empty()) continue;
    if (term.coefficient % divisor == 0) {
      term.coefficient /= divisor;
      whole = whole + from_term(std::move(term));
    } else {
      common = common_divisor(common, term.coefficient);
      remainders.push_back(std::move(term));
    }
  }
  const int64_t truncated = constant % divisor;
  Dim rest = (truncated < 0 ? truncated + divisor : truncated) / common;
  for (Term& term : remainders) {
    term.coefficient /= common;
    rest = rest + from_term(std::move(term));
  }
  if (rest.is_number()) return whole;
  const std::optional<Dim> merged = merge_nested(rest, divisor / common);
  return whole + (merged ? *merged : quotient_atom(rest, divisor / common));
}

}  // namespace

int64_t floor_quotient(int64_t dividend, int64_t divisor) {
  const bool rounds_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
  return (dividend / divisor) - (rounds_up ? 1 : 0);
}

Dim floor_divide(const Dim& a, const Dim& b) {
  if (const std::optional<int64_t> divisor = b.number()) {
    if (*divisor == 1) return a;
    if (*divisor == 0 || *divisor == INT64_MIN) return make_atom(Atom::Kind::FloorDivide, {a, b}, kAnyNumber);
    if (*divisor < 0) return floor_divide(0 - a, -*divisor);
    return a.is_number() ? floor_quotient(*a.number(), *divisor) : divide_by_number(a, *divisor);
  }
  if (std::optional<Dim> exact = exact_quotient(a, b)) return *exact;
  Dim dividend = a;
  Dim divisor = b;
  cancel_common_factors(dividend, divisor);
  return divisor.is_number() ? floor_divide(dividend, divisor) : quotient_atom(dividend, divisor);
}

Dim ceil_divide(const Dim& a, const Dim& b) {
  if (std::optional<Dim> exact = exact_quotient(a, b)) return *exact;
  return provably_nonnegative(b) ? floor_divide(a + b - 1, b) : 0 - floor_divide(0 - a, b);
}

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  const Terms divisor = terms_of(b);
  if (divisor.empty()) return std::nullopt;
  // Long division by the leading term. The order of terms is a monomial order, so it ends.
  constexpr int kMaxSteps = 32;
  Dim quotient = 0;
  Dim rest = a;
  for (int step = 0; step < kMaxSteps; ++step) {
    if (rest.number() == 0) return quotient;
    const std::optional<Dim> part = divide_term(terms_of(rest).front(), divisor.front());
    if (!part) break;
    quotient = quotient + *part;
    rest = rest - (*part * b);
  }
  return std::nullopt;
}

void cancel_common_factors(Dim& a, Dim& b) {
  Terms all = terms_of(a);
  for (Term& term : terms_of(b)) all.push_back(std::move(term));
  if (all.empty()) return;
  Term common = {.coefficient = 0};
  for (const Term& term : all) common.coefficient = common_divisor(common.coefficient, term.coefficient);
  const std::vector<AtomRef> candidates = all.front().factors;
  for (const AtomRef& factor : candidates) {
    if (factor->range.low <= 0) continue;
    if (std::all_of(all.begin(), all.end(), [&](Term& term) { return remove_factor(term, *factor); })) {
      common.factors.push_back(factor);
    }
  }
  const Dim divisor = from_term(std::move(common));
  const std::optional<Dim> left = exact_quotient(a, divisor);
  const std::optional<Dim> right = exact_quotient(b, divisor);
  if (!left || !right) return;
  a = *left;
  b = *right;
}

}  // namespace onnxvet::ir
