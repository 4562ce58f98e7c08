#pragma once

#include <compare>
#include <functional>
#include <memory>
#include <vector>

#include "ir/symbolic/algebra.h"
#include "ir/symbolic/symbols.h"

// The normal form behind Dim: a polynomial with whole coefficients over atoms.
namespace onnxvet::ir {

// 128 bits that stand for a normal form, so that comparing takes constant time. Bounds are no part of it.
struct Fingerprint {
  uint64_t low = 0;
  uint64_t high = 0;

  void absorb(uint64_t word);
  void absorb(const Fingerprint& other);
  auto operator<=>(const Fingerprint&) const = default;
};

// What a polynomial cannot express.
struct Atom {
  enum class Kind : uint8_t {
    Symbol,
    FloorDivide,
    Minimum,
    Maximum,
    Broadcast,
    Select,
    Opaque,  // overflowed or grew too large: only its identity is kept
  };
  Kind kind = Kind::Opaque;
  std::vector<Dim> arguments;
  std::shared_ptr<const Symbol> symbol;
  Bounds range = kAnyNumber;
  Fingerprint id;
  uint64_t newest = 0;  // the highest serial of its symbols
  uint32_t weight = 1;  // how many atoms it takes to write it
};
using AtomRef = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient = 1;
  std::vector<AtomRef> factors;  // sorted; none for the constant term
};
using Terms = std::vector<Term>;

struct Expression {
  Terms terms;  // sorted, the constant last
  Bounds range = kAnyNumber;
  Fingerprint id;
  uint64_t newest = 0;
  uint32_t weight = 0;
};

// No terms for 0.
Terms terms_of(const Dim& dim);
Dim from_term(Term term);
Dim from_atom(AtomRef atom);
// Builds the atom as it is, without simplifying.
Dim make_atom(Atom::Kind kind, std::vector<Dim> arguments, Bounds range);
// The atom that `dim` is, if it is just one.
const AtomRef* as_atom(const Dim& dim);
int64_t constant_term(const Dim& dim);
Fingerprint fingerprint(const Dim& dim);
uint64_t newest_serial(const Dim& dim);
uint32_t weight(const Dim& dim);
// A strict order in which numbers come first, then expressions over older symbols, then shorter ones.
bool is_simpler(const Dim& a, const Dim& b);
// Whether `dim` is min(size, limit) with a limit above 1, as sliced from a table of positions. The two are 1
// together, so they broadcast only where they are equal.
bool is_capped(const Dim& dim, const Dim& size);
bool contains(const Dim& dim, const Atom& atom);

// Applies the operation of an atom that has arguments to other arguments, and simplifies.
Dim apply_operation(Atom::Kind kind, const std::vector<Dim>& arguments);
// The polynomial of `dim` over other values for its atoms.
Dim map_atoms(const Dim& dim, const std::function<Dim(const AtomRef&)>& map);

// Interval arithmetic that saturates at "no bound".
Bounds operator+(Bounds a, Bounds b);
Bounds operator*(Bounds a, Bounds b);
// `divisor` is not 0, and the quotient does not overflow.
int64_t floor_quotient(int64_t dividend, int64_t divisor);

}  // namespace onnxvet::ir
