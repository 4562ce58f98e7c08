#include "ir/infer/site.h"

#include <algorithm>

#include "ir/infer/elements.h"

namespace onnxvet::ir {
namespace {

constexpr int64_t kMaxRank = 64;

}  // namespace

const Facts& Site::facts(size_t input) const {
  static const Facts kNone;
  return has(input) ? node_.input(input)->facts : kNone;
}

const Shape& Site::shape(size_t input) const {
  if (!facts(input).shape) throw Undecided();
  return *facts(input).shape;
}

const Shape& Site::shape(size_t input, size_t rank, std::string_view role) const {
  const Shape& found = shape(input);
  if (found.size() != rank) {
    contradict(text("the {} {} has rank {}, but needs rank {}", role, to_string(found), found.size(), rank));
  }
  return found;
}

const Shape& Site::shape_of_at_least(size_t input, size_t rank, std::string_view role) const {
  const Shape& found = shape(input);
  if (found.size() < rank) {
    contradict(text("the {} {} has rank {}, but needs at least rank {}", role, to_string(found), found.size(), rank));
  }
  return found;
}

const Dims* Site::elements(size_t input) const {
  const Facts& known = facts(input);
  return known.elements && known.shape && product(*known.shape) == static_cast<int64_t>(known.elements->size())
             ? &*known.elements
             : nullptr;
}

std::optional<Ints> Site::ints(size_t input) const {
  if (const Dims* known = elements(input)) return numbers(*known);
  // Long lists, such as the sizes of a wide Split, have no elements among their facts.
  constexpr int64_t kMaxList = 1 << 20;
  const Tensor* tensor = node_.constant_input(input);
  if (!tensor || !is_integer(tensor->dtype()) || tensor->count() > kMaxList) return std::nullopt;
  return tensor->ints();
}

std::optional<Dim> Site::scalar(size_t input) const {
  const Dims* known = elements(input);
  return known && known->size() == 1 ? std::optional(known->front()) : std::nullopt;
}

std::optional<Dims> Site::list(std::string_view attribute, size_t input) const {
  if (const Ints* values = node_.attribute<Ints>(attribute)) return to_dims(*values);
  if (!has(input)) return Dims{};
  if (const Dims* known = elements(input)) return *known;
  const std::optional<Ints> values = ints(input);
  return values ? std::optional(to_dims(*values)) : std::nullopt;
}

std::optional<Ints> Site::int_list(std::string_view attribute, size_t input) const {
  const std::optional<Dims> values = list(attribute, input);
  return values ? numbers(*values) : std::nullopt;
}

size_t Site::length(size_t input) const {
  const std::optional<int64_t> count = product(shape(input)).number();
  if (!count || *count < 0 || *count > kMaxRank) throw Undecided();
  return static_cast<size_t>(*count);
}

size_t Site::axis(int64_t axis, size_t rank) const {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) contradict(text("axis {} does not exist in a tensor of rank {}", axis, rank));
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::vector<size_t> Site::axes(const Ints& axes, size_t rank) const {
  std::vector<size_t> result;
  result.reserve(axes.size());
  for (const int64_t each : axes) result.push_back(axis(each, rank));
  return result;
}

Facts& Site::result(size_t output) { return output < results_.size() ? results_[output] : discarded_; }

void Site::set_type(DType dtype, size_t output) {
  result(output).kind = Kind::Tensor;
  result(output).dtype = dtype;
}

void Site::set_shape(Shape shape, size_t output) {
  if (std::any_of(shape.begin(), shape.end(), [](const Dim& dim) { return bounds(dim).high < 0; })) {
    contradict(text("the output would have the shape {}, with a negative size", to_string(shape)));
  }
  if (static_cast<int64_t>(shape.size()) <= kMaxRank) result(output).shape = std::move(shape);
}

void Site::set_elements(std::optional<Dims> elements, size_t output) {
  Facts& facts = result(output);
  if (!elements || !facts.shape || !tracks_elements(facts.dtype)) return;
  const auto count = static_cast<int64_t>(elements->size());
  if (count > kMaxElements || product(*facts.shape) != count) return;
  if (std::all_of(elements->begin(), elements->end(), [&](const Dim& dim) { return fits(dim, facts.dtype); })) {
    facts.elements = std::move(elements);
  }
}

Dim Site::unknown_size(Bounds range) const {
  return engine_.solver().add_symbol({.source = Symbol::Source::Untracked, .origin = node_.label()}, range);
}

Shape Site::unknown_shape(size_t rank) const {
  Shape shape;
  for (size_t axis = 0; axis < rank; ++axis) shape.push_back(unknown_size());
  return shape;
}

Dim Site::found_size(const Dim& at_most) const {
  return engine_.solver().add_symbol({.source = Symbol::Source::Data, .origin = node_.label()},
                                     {0, std::max<int64_t>(bounds(at_most).high, 0)});
}

bool Site::demand_equal(const Dim& a, const Dim& b) const {
  if (a == b) return true;
  if (provably_different(a, b)) return false;
  if (scope_.certain) engine_.require(Requirement::Relation::Equal, a, b, node_);
  return true;
}

void Site::expect_equal(const Dim& a, const Dim& b) const {
  if (scope_.certain && engine_.is_listing()) demand_equal(a, b);
}

bool Site::demand_at_most(const Dim& a, const Dim& b) const {
  if (provably_at_most(a, b)) return true;
  if (provably_at_most(b + 1, a)) return false;
  if (scope_.certain) engine_.require(Requirement::Relation::AtMost, a, b, node_);
  return true;
}

bool Site::demand_broadcast(const Dim& a, const Dim& b) const {
  if (a == b || a == 1 || b == 1) return true;
  if (provably_different(a, 1) && provably_different(b, 1) && provably_different(a, b)) return false;
  if (scope_.certain) engine_.require(Requirement::Relation::Broadcasts, a, b, node_);
  return true;
}

Shape Site::broadcast(const Shape& a, const Shape& b) const {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& left = a[a.size() - back];
    const Dim& right = b[b.size() - back];
    if (!demand_broadcast(left, right)) {
      contradict(text("the shapes {} and {} do not broadcast: {} meets {} on axis {}", to_string(a), to_string(b),
                      to_string(left), to_string(right), result.size() - back));
    }
    result[result.size() - back] = ir::broadcast(left, right);
  }
  return result;
}

void Site::report(std::string cause) const {
  if (scope_.reporting) engine_.contradictions().push_back({&node_, std::move(cause)});
}

void Site::contradict(std::string cause) const {
  report(std::move(cause));
  throw Undecided();
}

}  // namespace onnxvet::ir
