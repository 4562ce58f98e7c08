#pragma once

#include <unordered_map>
#include <utility>

#include "ir/symbolic/expression.h"
#include "ir/type.h"

namespace onnxvet::ir {

// Makes a model's symbols, and remembers what they are known to equal and how they are bounded.
class Solver {
 public:
  // Gives the symbol its serial, and a name if it has none.
  Dim add_symbol(Symbol symbol, Bounds range);
  uint64_t last_serial() const { return last_serial_; }

  // The simplest known form.
  Dim resolve(const Dim& dim);
  void resolve(Facts& facts);

  // Each takes a relation as true from now on. What cannot be expressed is forgotten.
  void assume_equal(const Dim& a, const Dim& b);
  void assume_at_most(const Dim& a, const Dim& b);
  void assume_broadcast(const Dim& a, const Dim& b);

  bool take_news() { return std::exchange(news_, false); }

 private:
  struct FingerprintHash {
    size_t operator()(const Fingerprint& id) const { return id.low; }
  };
  template <class T>
  using Map = std::unordered_map<Fingerprint, T, FingerprintHash>;

  Dim look_up(const AtomRef& atom);
  void assume_nonnegative(const Dim& dim);
  void narrow(const AtomRef& atom, Bounds range);
  void eliminate_an_atom(const Dim& zero);
  void announce();

  Map<Dim> equals_;
  Map<Bounds> ranges_;
  Map<Dim> resolved_;
  uint64_t last_serial_ = 0;
  uint64_t last_input_serial_ = 0;
  int depth_ = 0;
  bool news_ = false;
};

}  // namespace onnxvet::ir
