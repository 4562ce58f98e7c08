// Operators that keep the elements in their order.
#include <algorithm>

#include "ir/infer/operators.h"

namespace onnxvet::ir {
namespace {

void keep_elements(Site& site, Shape shape) {
  site.set_shape(std::move(shape));
  site.set_elements(site.facts(0).elements);
}

// Whether `other` is 0 wherever `size` is.
bool vanishes_with(const Dim& other, const Dim& size) {
  Terms terms = terms_of(size);
  if (terms.size() != 1) return exact_quotient(other, size).has_value();
  std::erase_if(terms.front().factors, [](const AtomRef& factor) { return factor->range.low > 0; });
  return exact_quotient(other, from_term({.factors = terms.front().factors})).has_value();
}

// What an entry of the target stands for, where 0 copies the input's size. Nothing if that is unknown.
std::optional<Dim> size_or_copy(const Site& site, const Dim& entry, size_t axis) {
  if (provably_positive(entry)) return entry;
  const std::optional<Shape>& input = site.facts(0).shape;
  if (!input) return std::nullopt;
  if (axis < input->size()) {
    return entry != 0 && vanishes_with((*input)[axis], entry) ? entry : select(entry, entry, (*input)[axis]);
  }
  if (!site.demand_at_most(1, entry)) {
    site.contradict(text("the target copies axis {}, which the input {} lacks", axis, to_string(*input)));
  }
  return entry;
}

// If an entry is 0 only for an empty input and no other size can be 0, a copy that is not 0 fails.
void drop_failing_copies(const Site& site, const Dims& target, Shape& shape) {
  const Dim count = product(site.shape(0));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == target[axis] || target[axis].is_number() || !provably_nonnegative(target[axis])) continue;
    if (!vanishes_with(count, target[axis])) continue;
    Shape others = shape;
    others[axis] = 1;
    if (!provably_positive(product(others))) continue;
    if (provably_positive(shape[axis])) site.demand_at_most(1, target[axis]);
    shape[axis] = target[axis];
  }
}

[[noreturn]] void refuse_target(const Site& site, const Dims& target) {
  site.contradict(text("the {} elements of {} cannot be reshaped to {}", to_string(product(site.shape(0))),
                       to_string(site.shape(0)), to_string(target)));
}

// Each entry of the target is a size, a 0 that copies one, or open: -1, or an expression that may be either. One open
// entry follows from the number of elements, and several stay unknown. That the elements are equally many on both sides
// then ties symbols together.
void reshape(Site& site) {
  const std::optional<Dims> target = site.list("shape", 1);
  if (!target) return site.set_shape(site.unknown_shape(site.length(1)));
  const bool allows_zero = site.node().int_or("allowzero", 0) != 0;
  Shape shape;
  std::vector<size_t> open_axes;
  for (const Dim& entry : *target) {
    std::optional<Dim> size;
    if (provably_nonnegative(entry)) size = allows_zero ? entry : size_or_copy(site, entry, shape.size());
    if (!size) open_axes.push_back(shape.size());
    shape.push_back(size.value_or(1));
  }
  const Dim rest = product(shape);
  const bool has_wildcard = open_axes.size() == 1 && (*target)[open_axes.front()] == -1;
  const bool is_solvable = open_axes.size() == 1 && (has_wildcard || provably_positive(rest)) && site.facts(0).shape;
  if (!is_solvable && !open_axes.empty()) {
    for (const size_t axis : open_axes) shape[axis] = site.unknown_size();
    return site.set_shape(std::move(shape));
  }
  if (!site.facts(0).shape) return site.set_shape(std::move(shape));
  const Dim count = product(site.shape(0));
  if (is_solvable) {
    if (!site.demand_at_most(1, rest)) refuse_target(site, *target);
    shape[open_axes.front()] = site.engine().solver().resolve(floor_divide(count, rest));
  } else if (!allows_zero) {
    drop_failing_copies(site, *target, shape);
  }
  if (!site.demand_equal(product(shape), count)) refuse_target(site, *target);
  keep_elements(site, std::move(shape));
}

void flatten(Site& site) {
  if (!site.facts(0).shape) return site.set_shape(site.unknown_shape(2));
  const std::span<const Dim> shape = site.shape(0);
  const int64_t attribute = site.node().int_or("axis", 1);
  const size_t axis = attribute == std::ssize(shape) ? shape.size() : site.axis(attribute, shape.size());
  keep_elements(site, {product(shape.first(axis)), product(shape.subspan(axis))});
}

void squeeze(Site& site) {
  const Shape& input = site.shape(0);
  const std::optional<Ints> listed = site.int_list("axes", 1);
  if (!listed) return;
  // Runtimes disagree on whether an empty list means all axes or none.
  if (listed->empty() && (site.has(1) || site.node().find_attribute("axes"))) return;
  const std::vector<size_t> axes = site.axes(*listed, input.size());
  Shape shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const Dim& size = input[axis];
    if (axes.empty() && size != 1 && !provably_different(size, 1)) return;
    if (axes.empty() ? size != 1 : std::find(axes.begin(), axes.end(), axis) == axes.end()) {
      shape.push_back(size);
    } else if (!site.demand_equal(size, 1)) {
      site.contradict(text("axis {} of {} cannot be squeezed, as its size is not 1", axis, to_string(input)));
    }
  }
  keep_elements(site, std::move(shape));
}

void unsqueeze(Site& site) {
  if (!site.facts(0).shape) return;
  Shape shape = site.shape(0);
  const std::optional<Ints> listed = site.int_list("axes", 1);
  if (!listed) return site.set_shape(site.unknown_shape(shape.size() + site.length(1)));
  std::vector<size_t> axes = site.axes(*listed, shape.size() + listed->size());
  std::sort(axes.begin(), axes.end());
  if (std::adjacent_find(axes.begin(), axes.end()) != axes.end()) {
    site.contradict(text("the axes {} name one axis twice", list_text(*listed)));
  }
  for (const size_t axis : axes) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  keep_elements(site, std::move(shape));
}

}  // namespace

void add_reshaping(OperatorTable& table) {
  table.add("Identity", [](Site& site) { site.result() = site.facts(0); });
  table.add("Reshape", reshape);
  table.add("Flatten", flatten);
  table.add("Squeeze", squeeze);
  table.add("Unsqueeze", unsqueeze);
}

}  // namespace onnxvet::ir
