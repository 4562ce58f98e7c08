#include "report/short_shapes.h"

#include <algorithm>
#include <cmath>

#include "ir/symbolic/expression.h"
#include "support/text.h"

namespace onnxvet::report {
namespace {

constexpr size_t kShort = 16;

// Without the input's name in front, which only tells namesakes apart. Paddle's names are longer than "x.dim2".
std::string short_name(const ir::Symbol& symbol) {
  if (!symbol.is_input_axis()) return symbol.name.size() > kShort ? "?" : symbol.name;
  const std::string by_place = text("{}.dim{}", symbol.origin, symbol.index);
  if (symbol.name == by_place) return by_place;
  const std::string name =
      symbol.name.starts_with(symbol.origin + ".") ? symbol.name.substr(symbol.origin.size() + 1) : symbol.name;
  return name.size() > kShort && by_place.size() < name.size() ? by_place : name;
}

// "~h/32" or "~2*h", if `dim` grows in step with its symbols.
std::optional<std::string> as_ratio(const ir::Dim& dim, const std::string& name) {
  constexpr int64_t kLarge = int64_t{1} << 24;
  const auto at = [&](int64_t size) { return ir::evaluate(dim, [=](const ir::Symbol&) { return size; }).value_or(0); };
  if (at(kLarge) == kLarge && at(3) == 3) return name;
  const double ratio = static_cast<double>(at(2 * kLarge)) / (2 * kLarge);
  if (ratio <= 0 || std::abs(static_cast<double>(at(kLarge)) / kLarge / ratio - 1) > 0.01) return std::nullopt;
  const std::string factor = text("{:.4g}", ratio < 1 ? 1 / ratio : ratio);
  return factor == "1" ? "~" + name : ratio < 1 ? text("~{}/{}", name, factor) : text("~{}*{}", factor, name);
}

std::string short_text(const ir::Dim& dim) {
  if (const ir::Symbol* symbol = ir::as_symbol(dim)) return short_name(*symbol);
  const std::string exact = to_string(dim);
  if (dim.is_number() || (exact.size() <= kShort && exact.find('(') == std::string::npos)) return exact;
  const ir::AtomRef* atom = ir::as_atom(dim);
  if (atom && (*atom)->kind == ir::Atom::Kind::Broadcast) return short_text((*atom)->arguments.front());
  std::vector<std::string> names;
  for (const ir::Symbol* symbol : ir::symbols_of(dim)) {
    if (std::ranges::count(names, short_name(*symbol)) == 0) names.push_back(short_name(*symbol));
  }
  if (names.empty() || names.size() > 3) return "?";
  const std::optional<std::string> ratio = names.size() == 1 ? as_ratio(dim, names.front()) : std::nullopt;
  return ratio.value_or(text("f({})", join(names, ",")));
}

}  // namespace

std::string short_text(const ir::Facts& facts) {
  if (facts.kind != ir::Kind::Tensor || !facts.shape) return to_string(facts);
  std::vector<std::string> dims;
  for (const ir::Dim& dim : *facts.shape) dims.push_back(short_text(dim));
  return text("{}[{}]", ir::name_of(facts.dtype), join(dims, ","));
}

}  // namespace onnxvet::report
