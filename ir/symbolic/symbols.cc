// Making, listing, evaluating and printing symbols.
#include "ir/symbolic/symbols.h"

#include <algorithm>

#include "ir/symbolic/expression.h"

namespace onnxvet::ir {
namespace {

void gather_symbols(const Dim& dim, std::vector<const Symbol*>& found) {
  if (dim.is_number()) return;
  for (const Term& term : dim.expression()->terms) {
    for (const AtomRef& factor : term.factors) {
      if (factor->symbol) found.push_back(factor->symbol.get());
      for (const Dim& argument : factor->arguments) gather_symbols(argument, found);
    }
  }
}

std::optional<int64_t> evaluate_atom(const Atom& atom, const SymbolValues& values) {
  if (atom.symbol) return values(*atom.symbol);
  if (atom.kind == Atom::Kind::Opaque) return std::nullopt;
  std::vector<Dim> arguments;
  for (const Dim& argument : atom.arguments) {
    const std::optional<int64_t> value = evaluate(argument, values);
    if (!value) return std::nullopt;
    arguments.emplace_back(*value);
  }
  const Dim result = apply_operation(atom.kind, arguments);
  const auto fits = [&](const Dim& size) { return size == 1 || size == result; };
  if (atom.kind == Atom::Kind::Broadcast && !std::all_of(arguments.begin(), arguments.end(), fits)) return std::nullopt;
  return result.number();
}

std::string call_text(const std::string& function, const std::vector<Dim>& arguments) {
  std::string result = function;
  for (const Dim& argument : arguments) result += (&argument == arguments.data() ? "(" : ",") + to_string(argument);
  return result + ")";
}

std::string operand_text(const Dim& dim) {
  return dim.is_number() || as_atom(dim) ? to_string(dim) : "(" + to_string(dim) + ")";
}

std::string atom_text(const Atom& atom) {
  switch (atom.kind) {
    case Atom::Kind::Symbol:
      return atom.symbol->name;
    case Atom::Kind::FloorDivide:
      return "floor(" + operand_text(atom.arguments[0]) + "/" + operand_text(atom.arguments[1]) + ")";
    case Atom::Kind::Minimum:
      return call_text("min", atom.arguments);
    case Atom::Kind::Maximum:
      return call_text("max", atom.arguments);
    case Atom::Kind::Broadcast:
      return call_text("broadcast", atom.arguments);
    case Atom::Kind::Select:
      return call_text("if", atom.arguments);
    case Atom::Kind::Opaque:
      break;
  }
  return "large_" + std::to_string(atom.id.low);
}

std::string term_text(const Term& term) {
  if (term.factors.empty()) return std::to_string(term.coefficient);
  std::string result = term.coefficient == -1 ? "-" : "";
  if (term.coefficient != 1 && term.coefficient != -1) result = std::to_string(term.coefficient) + "*";
  for (const AtomRef& factor : term.factors) result += atom_text(*factor) + "*";
  result.pop_back();
  return result;
}

}  // namespace

Dim make_symbol(Symbol symbol, Bounds range) {
  auto atom = std::make_shared<Atom>(Atom{.kind = Atom::Kind::Symbol, .range = range, .newest = symbol.serial});
  atom->id.absorb(symbol.serial);
  atom->id.absorb(std::hash<std::string>()(symbol.origin));
  atom->symbol = std::make_shared<Symbol>(std::move(symbol));
  return from_atom(std::move(atom));
}

const Symbol* as_symbol(const Dim& dim) {
  const AtomRef* atom = as_atom(dim);
  return atom ? (*atom)->symbol.get() : nullptr;
}

std::vector<const Symbol*> symbols_of(const Dim& dim) {
  std::vector<const Symbol*> found;
  gather_symbols(dim, found);
  std::sort(found.begin(), found.end(), [](const Symbol* a, const Symbol* b) { return a->serial < b->serial; });
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

bool is_opaque(const Dim& dim) {
  const auto hides_something = [](const AtomRef& atom) {
    return atom->kind == Atom::Kind::Opaque || std::ranges::any_of(atom->arguments, is_opaque);
  };
  return !dim.is_number() && std::ranges::any_of(dim.expression()->terms, [&](const Term& term) {
    return std::ranges::any_of(term.factors, hides_something);
  });
}

std::optional<int64_t> evaluate(const Dim& dim, const SymbolValues& values) {
  bool complete = true;
  const Dim result = map_atoms(dim, [&](const AtomRef& atom) {
    const std::optional<int64_t> value = evaluate_atom(*atom, values);
    complete = complete && value;
    return Dim(value.value_or(0));
  });
  return complete ? result.number() : std::nullopt;
}

std::string to_string(const Dim& dim) {
  if (dim.is_number()) return std::to_string(*dim.number());
  Terms terms = dim.expression()->terms;
  std::stable_partition(terms.begin(), terms.end(), [](const Term& term) { return term.coefficient > 0; });
  std::string result;
  for (const Term& term : terms) {
    if (!result.empty() && term.coefficient > 0) result += '+';
    result += term_text(term);
  }
  return result;
}

}  // namespace onnxvet::ir
