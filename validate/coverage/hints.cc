#include "validate/coverage/hints.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/ops/traits.h"
#include "ir/symbolic/symbols.h"

namespace onnxvet::validate {
namespace {

using ir::Node;
using ir::Value;

// A condition that takes more to compute comes from the network itself, and no input sets it directly.
constexpr size_t kMostValuesFollowed = 64;
constexpr int64_t kLongestScan = 4096;
constexpr int64_t kLongestAxis = 1 << 20;
constexpr size_t kMostPairs = 32;

// What a condition is made of.
struct Ingredients {
  std::vector<const Node*> comparisons;
  std::vector<double> constants;  // that they compare with
  std::vector<const Value*> read_by_value;
  std::vector<const Value*> read_by_shape;
};

void add_constants(const Node& comparison, std::vector<double>& constants) {
  constexpr int64_t kMostElements = 8;
  for (const Value* operand : comparison.inputs()) {
    if (!operand) continue;
    if (const ir::Tensor* tensor = operand->constant(); tensor && ir::is_numeric(tensor->dtype())) {
      for (int64_t i = 0; i < std::min(tensor->count(), kMostElements); ++i) constants.push_back(tensor->at(i));
    } else if (operand->facts.elements) {
      for (const ir::Dim& element : *operand->facts.elements) {
        if (element.number()) constants.push_back(static_cast<double>(*element.number()));
      }
    }
  }
  std::erase_if(constants, [](double constant) { return !std::isfinite(constant); });
}

Ingredients ingredients_of(const Node& node, const ir::Graph& main) {
  Ingredients found;
  std::vector<std::pair<const Value*, bool>> pending{{node.input(0), false}};
  if (node.is("Loop")) pending.emplace_back(node.input(1), false);
  std::set<std::pair<const Value*, bool>> seen;
  for (size_t i = 0; i < pending.size() && seen.size() < kMostValuesFollowed; ++i) {
    const auto [value, by_shape] = pending[i];
    if (!value || !seen.insert(pending[i]).second) continue;
    const bool is_fed = value->is_input() && &value->graph() == &main && !value->initializer() && value->declared;
    if (is_fed) (by_shape ? found.read_by_shape : found.read_by_value).push_back(value);
    const Node* producer = value->producer();
    if (!producer ||
        (!by_shape && (ir::has_trait(*producer, ir::Trait::Convolution) || ir::is_any(*producer, "Gemm|MatMul"))))
      continue;
    if (!by_shape && ir::has_trait(*producer, ir::Trait::Comparison)) {
      found.comparisons.push_back(producer);
      add_constants(*producer, found.constants);
    }
    for (const Value* input : producer->inputs())
      pending.emplace_back(input, by_shape || ir::has_trait(*producer, ir::Trait::ReadsShape));
  }
  return found;
}

Given with_range(const std::string& input, double low, double high) { return {.ranges = {{input, {low, high}}}}; }

Given with_size(const Value& input, size_t axis, int64_t size) {
  ir::Ints dims(input.declared->shape->size(), -1);
  dims[axis] = size;
  return {.shapes = {{input.name, dims}}};
}

// Where inference knows both sides as expressions: for each symbol in them, its first values that make the sides
// equal, and unequal each way.
void solve(const Node& comparison, const ir::Graph& main, const std::vector<double>& constants,
           std::vector<Given>& hints) {
  const auto sole = [&](size_t index) {
    const Value* operand = comparison.input(index);
    return operand && operand->facts.elements && operand->facts.elements->size() == 1
               ? std::optional(operand->facts.elements->front())
               : std::nullopt;
  };
  if (!sole(0) || !sole(1)) return;
  const ir::Dim difference = *sole(0) - *sole(1);
  std::set<int64_t> candidates;
  for (int64_t value = 1; value <= kLongestAxis; value += value < kLongestScan ? 1 : value) candidates.insert(value);
  for (const double constant : constants) {
    const auto whole = static_cast<int64_t>(std::clamp<double>(constant, 1, kLongestAxis));
    candidates.insert({whole, whole + 1, 2 * whole});
  }
  for (const ir::Symbol* symbol : ir::symbols_of(difference)) {
    const auto input = std::ranges::find(main.inputs(), symbol->origin, &Value::name);
    const bool is_element = symbol->source == ir::Symbol::Source::InputElement;
    if (input == main.inputs().end() || !(is_element || (symbol->is_input_axis() && (*input)->declared->shape)))
      continue;
    std::map<int, int64_t> by_sign;
    for (const int64_t candidate : candidates) {
      // Other sizes are small in the cases that hints build on.
      const auto value =
          ir::evaluate(difference, [&](const ir::Symbol& other) { return &other == symbol ? candidate : 7; });
      if (value) by_sign.try_emplace(*value == 0 ? 0 : *value > 0 ? 1 : 2, candidate);
    }
    for (const auto& [sign, value] : by_sign) {
      const auto number = static_cast<double>(value);
      hints.push_back(is_element ? with_range(symbol->origin, number, number)
                                 : with_size(**input, symbol->index, value));
    }
  }
}

void guess_values(const Value& input, std::vector<double> constants, std::vector<Given>& hints) {
  const ir::DType dtype = input.declared->dtype;
  const auto add = [&](double low, double high) { hints.push_back(with_range(input.name, low, high)); };
  if (dtype == ir::DType::Bool) constants = {0, 1};
  if (constants.empty()) constants = {ir::is_float(dtype) ? 0.0 : 3.0, 0};
  for (const double constant : constants) {
    const double reach = 1 + std::abs(constant);
    if (ir::is_float(dtype)) {
      add(constant - reach, constant + reach);
      add(constant + (reach / 2), constant + reach);
      add(constant - reach, constant - (reach / 2));
    }
    if (ir::is_numeric(dtype)) add(constant, constant);
    if (!ir::is_integer(dtype)) continue;
    add(constant + 1, constant + 1);
    if (constant > 0 || !ir::is_unsigned(dtype)) add(constant - 1, constant - 1);
  }
}

void guess_sizes(const Value& input, const std::vector<double>& constants, std::vector<Given>& hints) {
  if (!input.declared->shape) return;
  for (const double constant : constants) {
    for (size_t axis = 0; constant >= 1 && constant < kLongestAxis && axis < input.declared->shape->size(); ++axis) {
      if ((*input.declared->shape)[axis].is_fixed()) continue;
      for (const int64_t more : {0, 1}) hints.push_back(with_size(input, axis, static_cast<int64_t>(constant) + more));
    }
  }
}

// For a condition that needs two things at once.
void add_pairs(std::vector<Given>& hints) {
  const size_t singles = hints.size();
  for (size_t second = 1; second < singles; ++second) {
    for (size_t first = 0; first < second && hints.size() < singles + kMostPairs; ++first) {
      Given both = hints[first];
      const size_t before = both.ranges.size() + both.shapes.size();
      both.ranges.insert(hints[second].ranges.begin(), hints[second].ranges.end());
      both.shapes.insert(hints[second].shapes.begin(), hints[second].shapes.end());
      if (both.ranges.size() + both.shapes.size() > before) hints.push_back(std::move(both));
    }
  }
}

}  // namespace

std::vector<Given> hints_for(const Node& node, const ir::Graph& main) {
  const Ingredients found = ingredients_of(node, main);
  std::vector<Given> all;
  for (const Node* comparison : found.comparisons) solve(*comparison, main, found.constants, all);
  const bool is_solved = !all.empty();
  for (const Value* input : found.read_by_value) guess_values(*input, found.constants, all);
  for (const Value* input : found.read_by_shape) {
    if (!is_solved) guess_sizes(*input, found.constants, all);
  }
  std::vector<Given> hints;
  for (Given& hint : all) {
    if (std::ranges::none_of(hints, [&](const Given& other) { return settle_alike(hint, other); }))
      hints.push_back(std::move(hint));
  }
  add_pairs(hints);
  return hints;
}

}  // namespace onnxvet::validate
