#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/symbolic/dim.h"

namespace onnxvet::ir {

// An unknown that Dims are built from.
struct Symbol {
  enum class Source : uint8_t {
    InputAxis,     // the size of a dynamic axis of a graph input
    InputElement,  // an element of a small integer graph input
    Data,          // the number of things that a node finds in its data, such as NonZero; often 0
    Untracked,     // a size that inference cannot follow
    Element,       // an element that inference cannot follow
  };
  Source source = Source::Untracked;
  std::string name;     // unique in its model
  std::string origin;   // the input's name, or the label of the node
  int64_t index = 0;    // which axis or element of the input
  uint64_t serial = 0;  // from 1, in the order of creation

  bool is_input_axis() const { return source == Source::InputAxis; }
};

Dim make_symbol(Symbol symbol, Bounds range);
// The symbol that `dim` is, if it is just one. Like those below, it lives as long as `dim`.
const Symbol* as_symbol(const Dim& dim);
// Each once, the oldest first.
std::vector<const Symbol*> symbols_of(const Dim& dim);
// Whether some part grew too large to keep, so that only its identity is known.
bool is_opaque(const Dim& dim);

using SymbolValues = std::function<std::optional<int64_t>(const Symbol&)>;
// Nothing where a symbol has no value, sizes do not broadcast, a divisor is 0, or the result overflows.
std::optional<int64_t> evaluate(const Dim& dim, const SymbolValues& values);

}  // namespace onnxvet::ir
