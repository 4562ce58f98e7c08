// Sums and products in normal form.
#include <algorithm>
#include <tuple>

#include "ir/symbolic/expression.h"

namespace onnxvet::ir {
namespace {

constexpr uint32_t kMaxWeight = 96;

uint64_t scramble(uint64_t word) {
  word = (word ^ (word >> 31)) * 0x9e3779b97f4a7c15ULL;
  word = (word ^ (word >> 29)) * 0xbf58476d1ce4e5b9ULL;
  return word ^ (word >> 32);
}

bool is_infinite(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

int64_t saturating_product(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t result = 0;
  if (!is_infinite(a) && !is_infinite(b) && !__builtin_mul_overflow(a, b, &result)) return result;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

int64_t sum_or(int64_t a, int64_t b, int64_t no_bound) {
  int64_t result = 0;
  return a == no_bound || b == no_bound || __builtin_add_overflow(a, b, &result) ? no_bound : result;
}

bool atom_precedes(const AtomRef& a, const AtomRef& b) {
  return std::tie(a->newest, a->id) < std::tie(b->newest, b->id);
}

bool term_precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                                      atom_precedes);
}

Dim opaque(const Fingerprint& id, uint64_t newest, Bounds range) {
  return from_atom(std::make_shared<Atom>(Atom{.range = range, .id = id, .newest = newest}));
}

Dim overflowed(char operation, const Dim& a, const Dim& b) {
  Fingerprint id;
  id.absorb(static_cast<uint64_t>(operation));
  id.absorb(fingerprint(a));
  id.absorb(fingerprint(b));
  return opaque(id, std::max(newest_serial(a), newest_serial(b)), kAnyNumber);
}

// The terms are sorted, distinct and not 0.
// Works out the bounds and the fingerprint once. A polynomial that has grown too large keeps only those two.
Dim seal(Terms terms) {
  if (terms.empty()) return 0;
  if (terms.front().factors.empty()) return terms.front().coefficient;
  auto result = std::make_shared<Expression>();
  result->range = {0, 0};
  for (const Term& term : terms) {
    Bounds range = {term.coefficient, term.coefficient};
    result->id.absorb(static_cast<uint64_t>(term.coefficient));
    result->id.absorb(term.factors.size());
    for (const AtomRef& factor : term.factors) {
      range = range * factor->range;
      result->id.absorb(factor->id);
      result->newest = std::max(result->newest, factor->newest);
      result->weight += factor->weight;
    }
    result->range = result->range + range;
  }
  if (result->weight > kMaxWeight) return opaque(result->id, result->newest, result->range);
  result->terms = std::move(terms);
  return Dim(std::move(result));
}

// Nothing on overflow.
std::optional<Dim> collect(Terms terms) {
  std::sort(terms.begin(), terms.end(), term_precedes);
  Terms sums;
  for (Term& term : terms) {
    if (sums.empty() || term_precedes(sums.back(), term)) {
      sums.push_back(std::move(term));
    } else if (__builtin_add_overflow(sums.back().coefficient, term.coefficient, &sums.back().coefficient)) {
      return std::nullopt;
    }
  }
  std::erase_if(sums, [](const Term& term) { return term.coefficient == 0; });
  return seal(std::move(sums));
}

Dim add_multiple(const Dim& a, const Dim& b, int64_t sign) {
  if (b.number() == 0) return a;
  const char operation = sign > 0 ? '+' : '-';
  Terms terms = terms_of(a);
  for (Term& term : terms_of(b)) {
    if (__builtin_mul_overflow(term.coefficient, sign, &term.coefficient)) return overflowed(operation, a, b);
    terms.push_back(std::move(term));
  }
  std::optional<Dim> sum = collect(std::move(terms));
  return sum ? *sum : overflowed(operation, a, b);
}

}  // namespace

void Fingerprint::absorb(uint64_t word) {
  low = scramble(low + word + 0x2545f4914f6cdd1dULL);
  high = scramble((high ^ scramble(word)) + (low << 1) + 1);
}

void Fingerprint::absorb(const Fingerprint& other) {
  absorb(other.low);
  absorb(other.high);
}

Bounds operator+(Bounds a, Bounds b) { return {sum_or(a.low, b.low, INT64_MIN), sum_or(a.high, b.high, INT64_MAX)}; }

Bounds operator*(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({saturating_product(a.low, b.low), saturating_product(a.low, b.high),
                                        saturating_product(a.high, b.low), saturating_product(a.high, b.high)});
  return {low, high};
}

Terms terms_of(const Dim& dim) {
  if (const Expression* expression = dim.expression()) return expression->terms;
  return dim.number() == 0 ? Terms{} : Terms{{.coefficient = *dim.number()}};
}

Dim from_term(Term term) { return term.coefficient == 0 ? Dim(0) : seal({std::move(term)}); }

Dim from_atom(AtomRef atom) {
  if (atom->range.low == atom->range.high && !is_infinite(atom->range.low)) return atom->range.low;
  return from_term({.factors = {std::move(atom)}});
}

Dim make_atom(Atom::Kind kind, std::vector<Dim> arguments, Bounds range) {
  auto atom = std::make_shared<Atom>(Atom{.kind = kind, .arguments = std::move(arguments), .range = range});
  atom->id.absorb(static_cast<uint64_t>(kind));
  for (const Dim& argument : atom->arguments) {
    atom->id.absorb(fingerprint(argument));
    atom->newest = std::max(atom->newest, newest_serial(argument));
    atom->weight += weight(argument);
  }
  return from_atom(std::move(atom));
}

const AtomRef* as_atom(const Dim& dim) {
  const Expression* expression = dim.expression();
  if (!expression || expression->terms.size() != 1) return nullptr;
  const Term& term = expression->terms.front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.data() : nullptr;
}

int64_t constant_term(const Dim& dim) {
  if (dim.is_number()) return *dim.number();
  const Term& last = dim.expression()->terms.back();
  return last.factors.empty() ? last.coefficient : 0;
}

Fingerprint fingerprint(const Dim& dim) {
  return dim.is_number() ? Fingerprint{.low = static_cast<uint64_t>(*dim.number())} : dim.expression()->id;
}

uint64_t newest_serial(const Dim& dim) { return dim.is_number() ? 0 : dim.expression()->newest; }

uint32_t weight(const Dim& dim) { return dim.is_number() ? 0 : dim.expression()->weight; }

bool is_simpler(const Dim& a, const Dim& b) {
  return std::tuple(newest_serial(a), weight(a), fingerprint(a)) <
         std::tuple(newest_serial(b), weight(b), fingerprint(b));
}

bool contains(const Dim& dim, const Atom& atom) {
  if (dim.is_number()) return false;
  for (const Term& term : dim.expression()->terms) {
    for (const AtomRef& factor : term.factors) {
      if (factor->id == atom.id) return true;
      for (const Dim& argument : factor->arguments) {
        if (contains(argument, atom)) return true;
      }
    }
  }
  return false;
}

Dim map_atoms(const Dim& dim, const std::function<Dim(const AtomRef&)>& map) {
  if (dim.is_number()) return dim;
  Dim sum = 0;
  for (const Term& term : dim.expression()->terms) {
    Dim mapped = term.coefficient;
    for (const AtomRef& factor : term.factors) mapped = mapped * map(factor);
    sum = sum + mapped;
  }
  return sum;
}

bool operator==(const Dim& a, const Dim& b) {
  return a.is_number() == b.is_number() && fingerprint(a) == fingerprint(b);
}

uint64_t hash(const Dim& dim) { return scramble(fingerprint(dim).low); }

Bounds bounds(const Dim& dim) {
  return dim.is_number() ? Bounds{*dim.number(), *dim.number()} : dim.expression()->range;
}

Dim operator+(const Dim& a, const Dim& b) {
  int64_t sum = 0;
  if (a.is_number() && b.is_number() && !__builtin_add_overflow(*a.number(), *b.number(), &sum)) return sum;
  return a.number() == 0 ? b : add_multiple(a, b, 1);
}

Dim operator-(const Dim& a, const Dim& b) {
  int64_t difference = 0;
  if (a.is_number() && b.is_number() && !__builtin_sub_overflow(*a.number(), *b.number(), &difference)) {
    return difference;
  }
  return a == b ? Dim(0) : add_multiple(a, b, -1);
}

Dim operator*(const Dim& a, const Dim& b) {
  int64_t number = 0;
  if (a.is_number() && b.is_number() && !__builtin_mul_overflow(*a.number(), *b.number(), &number)) return number;
  if (a.number() == 1) return b;
  if (b.number() == 1) return a;
  const Terms right_terms = terms_of(b);
  Terms terms;
  for (const Term& left : terms_of(a)) {
    for (const Term& right : right_terms) {
      Term& term = terms.emplace_back();
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return overflowed('*', a, b);
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(), right.factors.end(),
                 std::back_inserter(term.factors), atom_precedes);
    }
  }
  std::optional<Dim> result = collect(std::move(terms));
  return result ? *result : overflowed('*', a, b);
}

Dim product(std::span<const Dim> factors) {
  Dim result = 1;
  for (const Dim& factor : factors) result = result * factor;
  return result;
}

}  // namespace onnxvet::ir
