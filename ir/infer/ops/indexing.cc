// Operators that pick elements by position or by what the data holds.
#include <algorithm>
#include <numeric>
#include <set>

#include "ir/infer/elements.h"
#include "ir/infer/operators.h"
#include "ir/infer/slicing.h"
#include "ir/ops/operands.h"

namespace onnxvet::ir {
namespace {

// Each axis gets the length of its span. Known elements are cut too, as a strided view: each span moves the offset to
// its first position, and multiplies the stride by its step.
void slice(Site& site) {
  if (!site.facts(0).shape) return;
  const Shape& input = site.shape(0);
  const std::optional<Dims> starts = site.list("starts", Slice::kStarts);
  const std::optional<Dims> ends = site.list("ends", Slice::kEnds);
  if (starts && ends && starts->size() != ends->size()) {
    site.contradict(text("it has {} starts, but {} ends", starts->size(), ends->size()));
  }
  std::optional<Ints> listed = site.int_list("axes", Slice::kAxes);
  std::optional<Dims> steps = site.list("", Slice::kSteps);
  if (!listed || (listed->empty() && !starts)) return site.set_shape(site.unknown_shape(input.size()));
  if (listed->empty()) {
    listed->resize(starts->size());
    std::iota(listed->begin(), listed->end(), 0);
  }
  const std::vector<size_t> axes = site.axes(*listed, input.size());
  if (std::set(axes.begin(), axes.end()).size() != axes.size()) return site.set_shape(site.unknown_shape(input.size()));
  if (steps && steps->empty()) steps->resize(axes.size(), 1);
  const auto is_complete = [&](const std::optional<Dims>& list) { return list && list->size() == axes.size(); };
  const bool is_known = is_complete(starts) && is_complete(ends) && is_complete(steps);

  Shape shape = input;
  const std::optional<Ints> dims = site.elements(0) ? small_dims(input) : std::nullopt;
  Ints strides = dims ? row_major_strides(*dims) : Ints{};
  Dim offset = 0;
  for (size_t index = 0; index < axes.size(); ++index) {
    const size_t axis = axes[index];
    const int64_t step = is_known ? (*steps)[index].number().value_or(0) : 0;
    const std::optional<Span> span =
        step != 0 ? slice_span(input[axis], (*starts)[index], (*ends)[index], step) : std::nullopt;
    shape[axis] = span ? span->count : site.unknown_size({0, bounds(input[axis]).high});
    if (!dims) continue;
    offset = offset + (span ? span->first * strides[axis] : shape[axis]);
    strides[axis] *= std::clamp(step, -kMaxElements, kMaxElements);
  }
  site.set_shape(shape);
  if (dims && offset.is_number() && small_dims(shape)) {
    site.set_elements(view(*site.elements(0), *numbers(shape), strides, *offset.number()));
  }
}

std::optional<Dims> gather_elements(const Site& site, const Shape& shape, size_t axis) {
  const std::optional<Ints> dims = site.elements(0) ? small_dims(site.shape(0)) : std::nullopt;
  if (!dims || !small_dims(shape) || site.elements(0)->empty()) return std::nullopt;
  const std::optional<Ints> indices = site.ints(1);
  if (!indices) return std::nullopt;
  const Dims& data = *site.elements(0);
  const int64_t size = (*dims)[axis];
  const int64_t width = row_major_strides(*dims)[axis];
  Dims result;
  for (int64_t row = 0; row < std::ssize(data); row += size * width) {
    for (const int64_t index : *indices) {
      if (index < -size || index >= size) return std::nullopt;
      const auto first = data.begin() + row + ((index < 0 ? index + size : index) * width);
      result.insert(result.end(), first, first + width);
    }
  }
  return result;
}

void demand_in_range(const Site& site, const Dims& indices, size_t axis) {
  const Shape& data = site.shape(0);
  for (const Dim& index : indices) {
    if (!index.is_number()) continue;
    if (!site.demand_at_most(*index.number() < 0 ? 0 - index : index + 1, data[axis])) {
      site.contradict(text("the index {} lies outside axis {} of {}", to_string(index), axis, to_string(data)));
    }
  }
}

void gather(Site& site) {
  if (!site.facts(0).shape || !site.facts(1).shape) return;
  Shape shape = site.shape(0);
  const size_t axis = site.axis(site.node().int_or("axis", 0), shape.size());
  const auto position = shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  shape.insert(position, site.shape(1).begin(), site.shape(1).end());
  site.set_shape(shape);
  if (const Dims* indices = site.elements(1)) demand_in_range(site, *indices, axis);
  site.set_elements(gather_elements(site, shape, axis));
}

void gather_nd(Site& site) {
  const Shape& data = site.shape(0);
  Shape shape = site.shape_of_at_least(1, 1, "indices");
  const std::optional<int64_t> first_kept = (shape.back() + site.node().int_or("batch_dims", 0)).number();
  if (!first_kept) return;
  if (*first_kept < 0 || *first_kept > std::ssize(data)) {
    site.contradict(text("the indices {} address more axes than {} has", to_string(shape), to_string(data)));
  }
  shape.pop_back();
  shape.insert(shape.end(), data.begin() + *first_kept, data.end());
  site.set_shape(std::move(shape));
}

void non_zero(Site& site) {
  site.set_type(DType::Int64);
  const std::optional<Shape>& input = site.facts(0).shape;
  // For a scalar, ONNX says no rows and ONNX Runtime gives one.
  const Dim rows = input && !input->empty() ? Dim(std::ssize(*input)) : site.unknown_size();
  site.set_shape({rows, input ? site.found_size(product(*input)) : site.found_size()});
}

void compress(Site& site) {
  if (!site.node().find_attribute("axis")) return site.set_shape({site.found_size()});
  Shape shape = site.shape(0);
  Dim& size = shape[site.axis(site.node().int_or("axis", 0), shape.size())];
  size = site.found_size(size);
  site.set_shape(std::move(shape));
}

void unique(Site& site) {
  const Dim count = site.found_size();
  for (const size_t output : {1, 2, 3}) {
    site.set_type(DType::Int64, output);
    site.set_shape({output == 2 ? site.unknown_size() : count}, output);
  }
  if (!site.node().find_attribute("axis")) return site.set_shape({count});
  Shape shape = site.shape(0);
  shape[site.axis(site.node().int_or("axis", 0), shape.size())] = count;
  site.set_shape(std::move(shape));
}

void top_k(Site& site) {
  site.set_type(DType::Int64, 1);
  Shape shape = site.shape(0);
  const size_t axis = site.axis(site.node().int_or("axis", -1), shape.size());
  const std::optional<Dim> count = site.opset() < 10 ? Dim(site.node().int_or("k", 0)) : site.scalar(1);
  if (count && !(site.demand_at_most(0, *count) && site.demand_at_most(*count, shape[axis]))) {
    site.contradict(text("k is {}, but axis {} of {} has {} elements", to_string(*count), axis, to_string(shape),
                         to_string(shape[axis])));
  }
  shape[axis] = count ? *count : site.found_size(shape[axis]);
  site.set_shape(shape);
  site.set_shape(std::move(shape), 1);
}

void suppress_non_maxima(Site& site) {
  site.set_type(DType::Int64);
  const std::optional<Shape>& scores = site.facts(1).shape;
  site.set_shape({scores ? site.found_size(product(*scores)) : site.found_size(), 3});
}

}  // namespace

void add_indexing(OperatorTable& table) {
  table.add("Slice", slice);
  table.add("Gather", gather);
  table.add("GatherElements", [](Site& site) { site.set_shape(site.shape(1)); });
  table.add("GatherND", gather_nd);
  table.add("NonZero", non_zero);
  table.add("Compress", compress);
  table.add("Unique", unique);
  table.add("TopK", top_k);
  table.add("NonMaxSuppression", suppress_non_maxima);
}

}  // namespace onnxvet::ir
