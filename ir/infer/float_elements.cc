// TorchScript exports divide and scale sizes as floats. This follows such a chain backwards, where it is exact.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/infer/elements.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/expression.h"

namespace onnxvet::ir {
namespace {

using Ratios = std::vector<Ratio>;

constexpr int64_t kMaxExact = 1 << 24;
constexpr int64_t kMaxFactor = 1 << 12;

// A product of sizes soon leaves the 24 bits of a float, and so does a size times a large number.
bool is_modest(const Dim& dim) {
  if (dim.is_number()) return *dim.number() > -kMaxExact && *dim.number() < kMaxExact;
  if (!is_made_of_sizes(dim)) return false;
  const Terms& terms = dim.expression()->terms;
  return fits(dim, DType::Int32) && std::all_of(terms.begin(), terms.end(), [](const Term& term) {
           if (term.factors.empty()) return true;
           return term.factors.size() == 1 && std::abs(term.coefficient) <= kMaxFactor;
         });
}

std::optional<Ratio> make_ratio(Dim numerator, Dim denominator) {
  if (!provably_nonnegative(denominator) || denominator == 0) return std::nullopt;
  cancel_common_factors(numerator, denominator);
  if (!is_modest(numerator) || !is_modest(denominator) || !provably_positive(denominator)) return std::nullopt;
  const bool exact = std::has_single_bit(static_cast<uint64_t>(denominator.number().value_or(0)));
  return Ratio{numerator, denominator, !exact};
}

std::optional<Ratio> from_number(double value) {
  const double scaled = value * kMaxFactor;
  if (!(std::abs(value) < kMaxExact) || scaled != std::floor(scaled)) return std::nullopt;
  return make_ratio(static_cast<int64_t>(scaled), kMaxFactor);
}

std::optional<Ratio> combine(std::string_view op, const Ratio& a, const Ratio& b) {
  if (a.rounded || b.rounded) return std::nullopt;
  const Dim left = a.numerator * b.denominator;
  const Dim right = b.numerator * a.denominator;
  const Dim common = a.denominator * b.denominator;
  if (op == "Add") return make_ratio(left + right, common);
  if (op == "Sub") return make_ratio(left - right, common);
  if (op == "Mul") return make_ratio(a.numerator * b.numerator, common);
  if (op == "Min") return make_ratio(minimum(left, right), common);
  if (op == "Max") return make_ratio(maximum(left, right), common);
  return make_ratio(left, right);
}

// Walks from a value to its producers, and computes each element as a fraction of sizes. It gives up wherever the
// float's own rounding could change the result, and after `budget_` values.
class Follower {
 public:
  std::optional<Ratios> follow(const Value* value) {
    if (!value || --budget_ < 0 || !value->shape() || value->shape()->size() > 1) return std::nullopt;
    if (value->facts.elements) {
      return each(*value->facts.elements, [](const Dim& element) { return make_ratio(element, 1); });
    }
    if (value->dtype() != DType::Float32 && value->dtype() != DType::Float64) return std::nullopt;
    if (const Tensor* tensor = value->constant()) {
      return tensor->count() <= kMaxElements ? each(tensor->doubles(), from_number) : std::nullopt;
    }
    const Node* node = value->producer();
    return node && node->domain.empty() ? follow(*node) : std::nullopt;
  }

 private:
  template <class T, class Convert>
  static std::optional<Ratios> each(const std::vector<T>& items, Convert convert) {
    Ratios result;
    for (const T& item : items) {
      std::optional<Ratio> ratio = convert(item);
      if (!ratio) return std::nullopt;
      result.push_back(std::move(*ratio));
    }
    return result;
  }

  std::optional<Ratios> follow(const Node& node) {
    const std::string& op = node.op;
    if (op == "Concat") return concatenate(node);
    if (is_any(node, "Add|Sub|Mul|Div|Min|Max")) {
      return node.inputs().size() == 2 ? compute(op, follow(node.input(0)), node.input(1)) : std::nullopt;
    }
    if (op == "Clip" && node.attributes.empty()) {
      std::optional<Ratios> clipped = follow(node.input(0));
      if (node.input(Clip::kMin)) clipped = compute("Max", clipped, node.input(Clip::kMin));
      return node.input(Clip::kMax) ? compute("Min", clipped, node.input(Clip::kMax)) : clipped;
    }
    if (op == "Gather") return gather(node);
    if (is_any(node, "Floor|Ceil")) {
      const std::optional<Ratios> input = follow(node.input(0));
      if (!input) return std::nullopt;
      return each(*input, [&](const Ratio& ratio) {
        return make_ratio((op == "Floor" ? floor_divide : ceil_divide)(ratio.numerator, ratio.denominator), 1);
      });
    }
    const bool keeps_elements = is_any(node, "Cast|CastLike|Identity|Reshape|Squeeze|Unsqueeze");
    return keeps_elements ? follow(node.input(0)) : std::nullopt;
  }

  std::optional<Ratios> concatenate(const Node& node) {
    Ratios result;
    for (const Value* input : node.inputs()) {
      const std::optional<Ratios> part = follow(input);
      if (!part) return std::nullopt;
      result.insert(result.end(), part->begin(), part->end());
    }
    return result;
  }

  std::optional<Ratios> gather(const Node& node) {
    const std::optional<Ratios> data = follow(node.input(0));
    if (!data || !node.input(1) || !node.input(1)->facts.elements) return std::nullopt;
    return each(*node.input(1)->facts.elements, [&](const Dim& element) -> std::optional<Ratio> {
      const int64_t count = std::ssize(*data);
      const int64_t index = element.number().value_or(count);
      if (index < -count || index >= count) return std::nullopt;
      return (*data)[static_cast<size_t>(index < 0 ? index + count : index)];
    });
  }

  std::optional<Ratios> compute(std::string_view op, const std::optional<Ratios>& a, const Value* second) {
    const std::optional<Ratios> b = a ? follow(second) : std::nullopt;
    if (!b || a->empty() || b->empty()) return std::nullopt;
    Ratios result;
    for (size_t index = 0; index < std::max(a->size(), b->size()); ++index) {
      std::optional<Ratio> ratio = combine(op, (*a)[index % a->size()], (*b)[index % b->size()]);
      if (!ratio) return std::nullopt;
      result.push_back(std::move(*ratio));
    }
    return result;
  }

  int budget_ = 192;
};

}  // namespace

std::optional<std::vector<Ratio>> float_elements(const Value& value) { return Follower().follow(&value); }

}  // namespace onnxvet::ir
