#include "passes/attention/place.h"

#include <algorithm>

#include "ir/infer/slicing.h"
#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/attention/sizes.h"
#include "passes/shape/ramp.h"

namespace onnxvet::passes::attention {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Shape;

// From the end.
Ints long_axes(const Shape& shape) {
  Ints axes;
  for (int64_t axis = -std::ssize(shape); axis < 0; ++axis) {
    if (!(shape.end()[axis] == 1)) axes.push_back(axis);
  }
  return axes;
}

bool is_last_two(const Place& place) { return place.queries.axis == -2 && place.keys.axis == -1; }

const std::vector<Dim>* elements_of(const Value* value) {
  return value && value->facts.elements ? &*value->facts.elements : nullptr;
}

}  // namespace

Place before_view(const ir::Model& model, const Node& view, Place place) {
  const Shape* from = view.input(0)->shape();
  const Shape* to = view.output()->shape();
  if (!from || !to) return {};
  const Ints inner = long_axes(*from);
  const Ints outer = long_axes(*to);
  if (inner.size() != outer.size()) return {};
  // The last size follows from the others.
  for (size_t i = 0; i + 1 < inner.size(); ++i) {
    if (!agree_by_name(model, from->end()[inner[i]], to->end()[outer[i]])) return {};
  }
  for (Run* run : {&place.queries, &place.keys}) {
    const auto found = std::ranges::find(outer, run->axis);
    run->axis = found == outer.end() ? 0 : inner[found - outer.begin()];
  }
  return place;
}

Place before_slice(const Node& slice, Place place) {
  const Shape* from = slice.input(0)->shape();
  const auto* starts = elements_of(slice.input(ir::Slice::kStarts));
  const ir::Tensor* axes = slice.constant_input(ir::Slice::kAxes);
  const ir::Tensor* steps = slice.constant_input(ir::Slice::kSteps);
  const bool takes_each = !slice.input(ir::Slice::kSteps) || (steps && steps->uniform_value() == 1.0);
  if (!from || !slice.output()->shape() || !starts || !axes || axes->count() != std::ssize(*starts) || !takes_each) {
    return {};
  }
  for (int64_t i = 0; i < axes->count(); ++i) {
    const int64_t axis = axes->int_at(i) < 0 ? axes->int_at(i) : axes->int_at(i) - std::ssize(*from);
    for (Run* run : {&place.queries, &place.keys}) {
      if (run->axis == 0 || run->axis != axis) continue;
      const auto span = ir::slice_span(from->end()[axis], (*starts)[i], INT64_MAX, 1);
      if (!span) return {};
      run->start = run->start + span->first;
      if (!run->count) run->count = slice.output()->shape()->end()[axis];
    }
  }
  return place;
}

std::optional<Diagonal> diagonal_of_constant(const ir::Tensor& tensor, const Place& place) {
  if (!is_last_two(place) || tensor.rank() < 2 || tensor.count() == 0) return std::nullopt;
  const int64_t rows = tensor.dims().end()[-2];
  const int64_t columns = tensor.dims().back();
  const double up_to = tensor.at(0);
  const double beyond = tensor.at(columns - 1);
  if (up_to == beyond) return std::nullopt;
  int64_t offset = 0;
  while (offset + 1 < columns && tensor.at(offset + 1) == up_to) ++offset;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (tensor.at(i) != (i % columns <= (i / columns % rows) + offset ? up_to : beyond)) return std::nullopt;
  }
  return Diagonal{offset, up_to, beyond};
}

// Each comparison is brought to sign * (key - query) + excess <= 0.
std::optional<Diagonal> diagonal_of_comparison(const Node& comparison, const Place& place) {
  const Shape* shape = comparison.output()->shape();
  if (comparison.is("Equal") || !shape || place.queries.axis == 0 || place.keys.axis == 0) return std::nullopt;
  const bool is_less = ir::is_any(comparison, "Less|LessOrEqual");
  const auto smaller = shape::ramp_of(*comparison.input(is_less ? 0 : 1), *shape);
  const auto larger = shape::ramp_of(*comparison.input(is_less ? 1 : 0), *shape);
  if (!smaller || !larger) return std::nullopt;
  const auto step = [&](int64_t axis) { return smaller->steps.end()[axis] - larger->steps.end()[axis]; };
  const Dim sign = step(place.keys.axis);
  for (int64_t axis = -std::ssize(*shape); axis < 0; ++axis) {
    if (axis != place.keys.axis && step(axis) != (axis == place.queries.axis ? 0 - sign : 0)) return std::nullopt;
  }
  const Dim excess = smaller->offset - larger->offset + (ir::is_any(comparison, "Less|Greater") ? 1 : 0);
  if (sign == 1) return Diagonal{0 - excess, 1, 0};
  return sign == -1 ? std::optional(Diagonal{excess - 1, 0, 1}) : std::nullopt;
}

std::optional<Diagonal> diagonal_of_trilu(const Node& trilu, const Place& place) {
  const auto* given = elements_of(trilu.input(1));
  if (!is_last_two(place) || (trilu.input(1) && (!given || given->size() != 1))) return std::nullopt;
  const Dim offset = given ? given->front() : 0;
  return trilu.int_or("upper", 1) != 0 ? Diagonal{offset - 1, 0, 1} : Diagonal{offset, 1, 0};
}

const Value* matrix_of_lookup(const Node& gather, const Place& place) {
  const Value* flat = gather.input(0);
  const Value* indices = gather.input(1);
  const Node* view = flat->producer();
  if (!view || !ir::has_trait(*view, ir::Trait::View) || ir::input_rank(*view) != 2 || !flat->shape() ||
      !indices->shape() || ir::read_axis(gather, 0) != 0 || place.keys.axis == 0) {
    return nullptr;
  }
  const Shape& matrix = *view->input(0)->shape();
  const auto ramp = shape::ramp_of(*indices, *indices->shape());
  if (!ramp || ramp->offset != 0 || flat->shape()->front() != matrix[0] * matrix[1]) return nullptr;
  const int64_t key_axis = gather.output()->rank().value_or(0) + place.keys.axis;
  for (int64_t axis = 0; axis < std::ssize(ramp->steps); ++axis) {
    const Dim& step = ramp->steps[axis];
    if (step != (axis == key_axis ? 1 : 0) && !(axis == 0 && axis != key_axis && step == matrix[1])) return nullptr;
  }
  return key_axis < std::ssize(ramp->steps) ? view->input(0) : nullptr;
}

}  // namespace onnxvet::passes::attention
