#include "ir/infer/solver.h"

#include <algorithm>
#include <tuple>

namespace onnxvet::ir {
namespace {

// Past this depth a Dim stays as it is, which is still true.
constexpr int kMaxDepth = 48;

Bounds intersection(Bounds a, Bounds b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

bool is_same(Bounds a, Bounds b) { return a.low == b.low && a.high == b.high; }

// Two products of positive factors, each factor of one at most its partner in the other, are equal only pair by pair.
std::vector<std::pair<Dim, Dim>> pair_factors(const Dim& smaller, const Dim& larger) {
  const Terms low = terms_of(smaller);
  Terms high = terms_of(larger);
  if (low.size() != 1 || high.size() != 1 || low[0].coefficient != high[0].coefficient) return {};
  std::vector<AtomRef>& partners = high[0].factors;
  if (partners.size() < 2 || partners.size() != low[0].factors.size()) return {};
  std::vector<std::pair<Dim, Dim>> pairs;
  for (const AtomRef& factor : low[0].factors) {
    const auto partner = std::find_if(partners.begin(), partners.end(), [&](const AtomRef& other) {
      return provably_at_most(from_atom(factor), from_atom(other));
    });
    if (factor->range.low < 1 || partner == partners.end()) return {};
    pairs.emplace_back(from_atom(factor), from_atom(*partner));
    partners.erase(partner);
  }
  return pairs;
}

}  // namespace

Dim Solver::add_symbol(Symbol symbol, Bounds range) {
  symbol.serial = ++last_serial_;
  if (symbol.is_input_axis()) last_input_serial_ = last_serial_;
  if (symbol.name.empty()) symbol.name = "n" + std::to_string(last_serial_);
  return make_symbol(std::move(symbol), range);
}

// Puts for each atom what it is known to equal, or else gives it its narrowed bounds, and simplifies from the inside
// out. Results are kept until the solver learns something.
Dim Solver::resolve(const Dim& dim) {
  if (dim.is_number() || (equals_.empty() && ranges_.empty()) || depth_ > kMaxDepth) return dim;
  if (const auto found = resolved_.find(fingerprint(dim)); found != resolved_.end()) return found->second;
  ++depth_;
  Dim result = map_atoms(dim, [&](const AtomRef& atom) {
    if (atom->arguments.empty() || equals_.contains(atom->id)) return look_up(atom);
    std::vector<Dim> arguments;
    for (const Dim& argument : atom->arguments) arguments.push_back(resolve(argument));
    return map_atoms(apply_operation(atom->kind, arguments), [&](const AtomRef& part) { return look_up(part); });
  });
  --depth_;
  resolved_.emplace(fingerprint(dim), result);
  return result;
}

void Solver::resolve(Facts& facts) {
  if (equals_.empty() && ranges_.empty()) return;
  for (auto* dims : {&facts.shape, &facts.elements}) {
    if (!*dims) continue;
    for (Dim& dim : **dims) {
      if (!dim.is_number()) dim = resolve(dim);
    }
  }
}

Dim Solver::look_up(const AtomRef& atom) {
  if (const auto equal = equals_.find(atom->id); equal != equals_.end()) return resolve(equal->second);
  const auto known = ranges_.find(atom->id);
  if (known == ranges_.end()) return from_atom(atom);
  auto narrowed = std::make_shared<Atom>(*atom);
  narrowed->range = intersection(atom->range, known->second);
  return narrowed->range.low <= narrowed->range.high ? from_atom(std::move(narrowed)) : from_atom(atom);
}

void Solver::announce() {
  resolved_ = {};
  news_ = true;
}

void Solver::assume_at_most(const Dim& a, const Dim& b) { assume_nonnegative(b - a); }

// An equation first narrows bounds, as two inequalities. Then it is solved for one atom, which `resolve` replaces from
// there on: past + new = total gives total -> past + new.
void Solver::assume_equal(const Dim& a, const Dim& b) {
  Dim left = resolve(a);
  Dim right = resolve(b);
  if (left == right || provably_different(left, right)) return;
  cancel_common_factors(left, right);
  assume_nonnegative(left - right);
  assume_nonnegative(right - left);
  // A product is 0 only where a factor is, so this carries "not empty" from one side to the other.
  if (provably_positive(left)) assume_at_most(1, right);
  if (provably_positive(right)) assume_at_most(1, left);
  left = resolve(left);
  right = resolve(right);
  cancel_common_factors(left, right);
  eliminate_an_atom(left - right);
  for (const auto& [smaller, larger] : pair_factors(left, right)) assume_equal(smaller, larger);
  for (const auto& [smaller, larger] : pair_factors(right, left)) assume_equal(smaller, larger);
}

// Sizes that broadcast are equal unless one is 1. Where only one of them may be 1, it lies between 1 and the other.
void Solver::assume_broadcast(const Dim& a, const Dim& b) {
  const bool a_decides = provably_different(a, 1);
  const bool b_decides = provably_different(b, 1);
  if ((a_decides && b_decides) || is_capped(a, b) || is_capped(b, a)) {
    assume_equal(a, b);
  } else if (a_decides != b_decides && provably_positive(a_decides ? a : b)) {
    assume_at_most(1, a_decides ? b : a);
    assume_at_most(a_decides ? b : a, a_decides ? a : b);
  }
}

// Only bounds of single atoms are stored, so three forms teach something:
//   2*h - 5 >= 0           h >= 3
//   h*w - 1 >= 0           no factor is 0
//   min(a, b) + c >= 0     a + c >= 0 and b + c >= 0, each assumed in turn
void Solver::assume_nonnegative(const Dim& unresolved) {
  const Dim dim = resolve(unresolved);
  if (dim.is_number() || bounds(dim).high < 0 || depth_ > kMaxDepth || provably_nonnegative(dim)) return;
  ++depth_;
  const Terms& terms = dim.expression()->terms;
  const int64_t constant = constant_term(dim);
  const Term& first = terms.front();
  const bool has_one_unknown =
      terms.size() == (constant == 0 ? 1 : 2) && constant != INT64_MIN && first.coefficient != INT64_MIN;
  if (has_one_unknown && first.factors.size() == 1) {
    narrow(first.factors.front(), first.coefficient > 0
                                      ? Bounds{-floor_quotient(constant, first.coefficient), INT64_MAX}
                                      : Bounds{INT64_MIN, floor_quotient(constant, -first.coefficient)});
  } else if (has_one_unknown && first.coefficient > 0 && constant < 0) {
    for (const AtomRef& factor : first.factors) {
      if (factor->range.low == 0) narrow(factor, {1, INT64_MAX});
    }
  } else {
    for (const Term& term : terms) {
      const Atom::Kind bounding = term.coefficient > 0 ? Atom::Kind::Minimum : Atom::Kind::Maximum;
      if (term.factors.size() != 1 || term.factors.front()->kind != bounding) continue;
      for (const Dim& argument : term.factors.front()->arguments) {
        assume_nonnegative(dim - from_term(term) + (term.coefficient * argument));
      }
      break;
    }
  }
  --depth_;
}

// Tightens an atom's bounds, and passes on what follows for its arguments: from h/2 >= 3, that h >= 6.
void Solver::narrow(const AtomRef& atom, Bounds range) {
  const auto known = ranges_.find(atom->id);
  const Bounds before = known == ranges_.end() ? atom->range : intersection(atom->range, known->second);
  const Bounds after = intersection(before, range);
  if (after.low > after.high || is_same(before, after)) return;
  ranges_.insert_or_assign(atom->id, after);
  announce();

  const bool raised = after.low > before.low;
  const bool lowered = after.high < before.high;
  const std::vector<Dim>& arguments = atom->arguments;
  if (atom->kind == Atom::Kind::FloorDivide && provably_positive(arguments[1])) {
    if (raised) assume_at_most(arguments[1] * after.low, arguments[0]);
    if (lowered) assume_at_most(arguments[0] + 1, arguments[1] * (Dim(after.high) + 1));
  }
  for (const Dim& argument : arguments) {
    if (atom->kind == Atom::Kind::Minimum && raised) assume_at_most(after.low, argument);
    if (atom->kind == Atom::Kind::Maximum && lowered) assume_at_most(argument, after.high);
    if (atom->kind != Atom::Kind::Broadcast) continue;
    if (raised) assume_at_most(1, argument);
    if (lowered) assume_at_most(argument, std::max<int64_t>(after.high, 1));
  }
}

// Solves `zero` = 0 for an atom that is a term by itself, and whose coefficient divides the rest.
void Solver::eliminate_an_atom(const Dim& zero) {
  if (zero.is_number()) return;
  // Best to lose is an atom whose value keeps its sign, a plain symbol, and the newest one.
  using Merit = std::tuple<bool, bool, uint32_t, uint64_t>;
  std::optional<Merit> best;
  AtomRef loser;
  Dim winner;
  for (const Term& term : zero.expression()->terms) {
    if (term.factors.size() != 1) continue;
    const AtomRef& atom = term.factors.front();
    const std::optional<Dim> value = exact_quotient(from_term(term) - zero, term.coefficient);
    if (!value || contains(*value, *atom)) continue;
    // A size is not explained by what is found later in the graph.
    if (newest_serial(*value) > std::max(atom->newest, last_input_serial_)) continue;
    const Merit merit = {atom->range.low < 0 || provably_nonnegative(*value), atom->symbol != nullptr, atom->weight,
                         atom->newest};
    if (best && merit <= *best) continue;
    best = merit;
    loser = atom;
    winner = *value;
  }
  if (!loser || !equals_.emplace(loser->id, winner).second) return;
  announce();
  if (loser->range.low != INT64_MIN) assume_at_most(loser->range.low, winner);
  if (loser->range.high != INT64_MAX) assume_at_most(winner, loser->range.high);
}

}  // namespace onnxvet::ir
