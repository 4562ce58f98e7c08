#include "ir/infer/elements.h"

#include <algorithm>

#include "ir/symbolic/expression.h"

namespace onnxvet::ir {

bool is_made_of_sizes(const Dim& dim) {
  const auto is_size = [](const AtomRef& atom) {
    if (atom->arguments.empty()) return atom->range.low >= 0;
    return std::all_of(atom->arguments.begin(), atom->arguments.end(), is_made_of_sizes);
  };
  const Terms terms = terms_of(dim);
  return std::all_of(terms.begin(), terms.end(),
                     [&](const Term& term) { return std::all_of(term.factors.begin(), term.factors.end(), is_size); });
}

Bounds range_of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  const int bits = bits_of(dtype);
  if (bits <= 0 || bits >= 64) return is_unsigned(dtype) ? kAnySize : kAnyNumber;
  const int64_t count = int64_t{1} << bits;
  return is_unsigned(dtype) ? Bounds{0, count - 1} : Bounds{-count / 2, (count / 2) - 1};
}

bool fits(const Dim& element, DType dtype) {
  const Bounds room = range_of(dtype);
  const Bounds range = bounds(element);
  const bool within = range.low >= room.low && range.high <= room.high;
  if (element.is_number() || (dtype != DType::Int64 && dtype != DType::Int32)) return within;
  if (dtype == DType::Int32 && within) return true;
  const int64_t limit = dtype == DType::Int64 ? int64_t{1} << 31 : int64_t{1} << 16;
  for (const Term& term : element.expression()->terms) {
    if (term.coefficient > limit || term.coefficient < -limit) return false;
    // Data may be a hash or a seed, whose multiples wrap around.
    const bool is_multiple = term.factors.size() > 1 || std::abs(term.coefficient) > 1;
    if (is_multiple && std::ranges::any_of(term.factors, [](const AtomRef& atom) { return atom->range.low < 0; }))
      return false;
  }
  return dtype == DType::Int64 || is_made_of_sizes(element);
}

std::optional<Ints> small_dims(const Shape& shape) {
  std::optional<Ints> dims = numbers(shape);
  if (!dims || std::any_of(dims->begin(), dims->end(), [](int64_t dim) { return dim > kMaxElements; })) return {};
  const std::optional<int64_t> count = element_count(*dims);
  return count && *count <= kMaxElements ? dims : std::nullopt;
}

Ints row_major_strides(const Ints& dims) {
  Ints strides(dims.size(), 1);
  if (element_count(dims).value_or(0) == 0) return strides;
  for (size_t axis = dims.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  return strides;
}

std::vector<Dim> view(const std::vector<Dim>& source, const Ints& dims, const Ints& strides, int64_t offset) {
  std::vector<Dim> result;
  const int64_t count = element_count(dims).value_or(0);
  for (int64_t flat = 0; flat < count; ++flat) {
    int64_t position = offset;
    int64_t rest = flat;
    for (size_t axis = dims.size(); axis-- > 0;) {
      position += rest % dims[axis] * strides[axis];
      rest /= dims[axis];
    }
    if (position < 0 || position >= std::ssize(source)) return {};
    result.push_back(source[static_cast<size_t>(position)]);
  }
  return result;
}

std::optional<std::vector<Dim>> broadcast_elements(const Facts& facts, const Shape& shape) {
  if (!facts.elements || !facts.shape || facts.shape->size() > shape.size()) return std::nullopt;
  std::optional<Ints> from = small_dims(*facts.shape);
  const std::optional<Ints> to = small_dims(shape);
  if (!from || !to) return std::nullopt;
  from->insert(from->begin(), to->size() - from->size(), 1);
  Ints strides = row_major_strides(*from);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if ((*from)[axis] == 1) strides[axis] = 0;
  }
  std::vector<Dim> result = view(*facts.elements, *to, strides);
  return std::ssize(result) == element_count(*to) ? std::optional(std::move(result)) : std::nullopt;
}

// Dims have only floor division, which is the same on magnitudes. So the sign is taken out and put back.
Dim truncating_divide(const Dim& a, const Dim& b) {
  if (std::optional<Dim> exact = exact_quotient(a, b)) return *exact;
  if (provably_nonnegative(b)) return floor_divide(maximum(a, 0), b) - floor_divide(maximum(0 - a, 0), b);
  const Dim magnitude = floor_divide(maximum(a, 0 - a), maximum(b, 0 - b));
  return select(minimum(a * b, 0), 0 - magnitude, magnitude);
}

}  // namespace onnxvet::ir
