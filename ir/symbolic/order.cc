// Comparing Dims, and the operations that choose between them.
#include <algorithm>
#include <numeric>

#include "ir/symbolic/expression.h"

namespace onnxvet::ir {
namespace {

using AtomKind = Atom::Kind;

bool is_nonnegative(const Dim& dim, int& budget);

// Whether rest + scale*atom >= 0, by putting what bounds the atom in its place.
bool is_nonnegative_with(const Dim& rest, int64_t scale, const Atom& atom, int& budget) {
  const std::vector<Dim>& arguments = atom.arguments;
  const auto holds_for = [&](const Dim& value) { return is_nonnegative(rest + (scale * value), budget); };
  switch (atom.kind) {
    case AtomKind::Minimum:
    case AtomKind::Maximum:
      return (atom.kind == AtomKind::Maximum) == (scale > 0)
                 ? std::any_of(arguments.begin(), arguments.end(), holds_for)
                 : std::all_of(arguments.begin(), arguments.end(), holds_for);
    case AtomKind::Broadcast:
      // Unless it is 0, it is the largest of its arguments.
      return scale > 0 && atom.range.low > 0 ? std::any_of(arguments.begin(), arguments.end(), holds_for)
                                             : std::all_of(arguments.begin(), arguments.end(), holds_for);
    case AtomKind::Select:
      return holds_for(arguments[1]) && holds_for(arguments[2]);
    case AtomKind::FloorDivide: {
      const Dim& divisor = arguments[1];
      if (divisor.number().value_or(0) <= 0) return false;
      const Dim multiple = scale > 0 ? arguments[0] - divisor + 1 : arguments[0];
      // A whole number that is above -1 is at least 0.
      return is_nonnegative((divisor * rest) + (scale * multiple) + divisor - 1, budget);
    }
    default:
      return false;
  }
}

// Bounds alone forget that min(a, b) and a move together. So where they do not decide, each atom in turn is replaced by
// what bounds it, and the question is asked again: a - min(a, b) becomes a - a. `budget` keeps the search short, and
// false means only "not proven".
bool is_nonnegative(const Dim& dim, int& budget) {
  const Bounds range = bounds(dim);
  if (range.low >= 0) return true;
  if (range.high < 0 || --budget < 0) return false;
  for (const Term& term : dim.expression()->terms) {
    if (term.factors.size() != 1 || term.factors.front()->arguments.empty()) continue;
    if (budget < 0) return false;
    if (is_nonnegative_with(dim - from_term(term), term.coefficient, *term.factors.front(), budget)) return true;
  }
  return false;
}

// The arguments of kind(a, b) once nested ones are flattened and those that another one `absorbs` are dropped.
std::vector<Dim> operands(AtomKind kind, const Dim& a, const Dim& b, bool (*absorbs)(const Dim&, const Dim&)) {
  std::vector<Dim> all;
  for (const Dim* side : {&a, &b}) {
    const AtomRef* atom = as_atom(*side);
    if (atom && (*atom)->kind == kind) {
      all.insert(all.end(), (*atom)->arguments.begin(), (*atom)->arguments.end());
    } else {
      all.push_back(*side);
    }
  }
  std::vector<Dim> kept;
  for (const Dim& operand : all) {
    if (std::any_of(kept.begin(), kept.end(), [&](const Dim& other) { return absorbs(other, operand); })) continue;
    std::erase_if(kept, [&](const Dim& other) { return absorbs(operand, other); });
    kept.push_back(operand);
  }
  std::sort(kept.begin(), kept.end(), is_simpler);
  return kept;
}

Dim combine(AtomKind kind, std::vector<Dim> arguments, Bounds range) {
  return arguments.size() == 1 ? arguments.front() : make_atom(kind, std::move(arguments), range);
}

bool provably_at_least(const Dim& a, const Dim& b) { return provably_at_most(b, a); }

bool absorbs_in_broadcast(const Dim& size, const Dim& other) { return size == other || is_capped(other, size); }

}  // namespace

bool is_capped(const Dim& dim, const Dim& size) {
  const AtomRef* atom = as_atom(dim);
  if (!atom || (*atom)->kind != AtomKind::Minimum) return false;
  const std::vector<Dim>& arguments = (*atom)->arguments;
  return arguments.size() == 2 && arguments[0].number().value_or(0) > 1 && arguments[1] == size;
}

bool provably_at_most(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return *a.number() <= *b.number();
  if (a == b || b.number() == INT64_MAX || a.number() == INT64_MIN) return true;
  const int64_t high = bounds(a).high;
  if (high != INT64_MAX && high != INT64_MIN && high <= bounds(b).low) return true;
  int budget = 12;
  return is_nonnegative(b - a, budget);
}

bool provably_different(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return a != b;
  const Dim difference = a - b;
  if (difference.is_number()) return difference != 0;
  // 2*h is never 1.
  int64_t step = 0;
  for (const Term& term : difference.expression()->terms) {
    if (!term.factors.empty()) step = term.coefficient == INT64_MIN ? 1 : std::gcd(step, term.coefficient);
  }
  if (constant_term(difference) % step != 0) return true;
  return provably_positive(difference) || provably_at_most(difference, -1);
}

Dim minimum(const Dim& a, const Dim& b) {
  if (provably_at_most(a, b)) return a;
  if (provably_at_most(b, a)) return b;
  const Bounds range = {std::min(bounds(a).low, bounds(b).low), std::min(bounds(a).high, bounds(b).high)};
  return combine(AtomKind::Minimum, operands(AtomKind::Minimum, a, b, provably_at_most), range);
}

Dim maximum(const Dim& a, const Dim& b) {
  if (provably_at_most(b, a)) return a;
  if (provably_at_most(a, b)) return b;
  const Bounds range = {std::max(bounds(a).low, bounds(b).low), std::max(bounds(a).high, bounds(b).high)};
  return combine(AtomKind::Maximum, operands(AtomKind::Maximum, a, b, provably_at_least), range);
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool a_decides = provably_different(a, 1);
  const bool b_decides = provably_different(b, 1);
  if (a_decides && b_decides) return is_simpler(a, b) ? a : b;
  if (a_decides || b_decides) return a_decides ? a : b;
  const bool positive = bounds(a).low > 0 && bounds(b).low > 0;
  const Bounds range = {positive ? 1 : 0, std::max(bounds(a).high, bounds(b).high)};
  return combine(AtomKind::Broadcast, operands(AtomKind::Broadcast, a, b, absorbs_in_broadcast), range);
}

Dim select(const Dim& condition, const Dim& a, const Dim& b) {
  if (condition == 0) return b;
  if (a == b || provably_different(condition, 0)) return a;
  if (a == condition && b == 0) return a;
  if (a == 1 && b == 0 && bounds(condition).low == 0 && bounds(condition).high == 1) return condition;
  const int64_t low = a == condition && bounds(a).low == 0 ? 1 : bounds(a).low;
  const Bounds range = {std::min(low, bounds(b).low), std::max(bounds(a).high, bounds(b).high)};
  return make_atom(AtomKind::Select, {condition, a, b}, range);
}

Dim apply_operation(AtomKind kind, const std::vector<Dim>& arguments) {
  if (kind == AtomKind::FloorDivide) return floor_divide(arguments[0], arguments[1]);
  if (kind == AtomKind::Select) return select(arguments[0], arguments[1], arguments[2]);
  Dim (*operation)(const Dim&, const Dim&) = broadcast;
  if (kind != AtomKind::Broadcast) operation = kind == AtomKind::Minimum ? minimum : maximum;
  return std::accumulate(arguments.begin() + 1, arguments.end(), arguments.front(), operation);
}

}  // namespace onnxvet::ir
