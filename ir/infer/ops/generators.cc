// Operators that make a tensor from attributes, sizes or a few scalars.
#include <algorithm>
#include <cmath>

#include "ir/infer/elements.h"
#include "ir/infer/operators.h"
#include "ir/ops/operands.h"

namespace onnxvet::ir {
namespace {

void constant(Site& site) {
  if (site.node().attributes.size() != 1) return;
  const auto describe = [&](DType dtype, Shape shape) {
    site.set_type(dtype);
    site.set_shape(std::move(shape));
  };
  const AttributeValue& value = site.node().attributes.front().value;
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    site.result() = facts_of(*tensor);
  } else if (const auto* number = std::get_if<int64_t>(&value)) {
    describe(DType::Int64, {});
    site.set_elements(Dims{*number});
  } else if (const auto* list = std::get_if<Ints>(&value)) {
    describe(DType::Int64, {std::ssize(*list)});
    if (std::ssize(*list) <= kMaxElements) site.set_elements(to_dims(*list));
  } else if (const auto* floats = std::get_if<std::vector<float>>(&value)) {
    describe(DType::Float32, {std::ssize(*floats)});
  } else if (const auto* strings = std::get_if<std::vector<std::string>>(&value)) {
    describe(DType::String, {std::ssize(*strings)});
  } else if (std::holds_alternative<float>(value)) {
    describe(DType::Float32, {});
  } else if (std::holds_alternative<std::string>(value)) {
    describe(DType::String, {});
  }
}

void shape_of(Site& site) {
  site.set_type(DType::Int64);
  if (!site.facts(0).shape) return site.set_shape({site.unknown_size()});
  const Shape& shape = site.shape(0);
  const int64_t rank = std::ssize(shape);
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = clamped(site.node().int_or("start", 0));
  const int64_t end = std::max(start, clamped(site.node().int_or("end", rank)));
  site.set_shape({end - start});
  site.set_elements(Dims(shape.begin() + start, shape.begin() + end));
}

void size_of_tensor(Site& site) {
  site.set_type(DType::Int64);
  site.set_shape({});
  site.set_elements(Dims{product(site.shape(0))});
}

void constant_of_shape(Site& site) {
  const auto* value = site.node().attribute<Tensor>("value");
  site.set_type(value ? value->dtype() : DType::Float32);
  const Dims* sizes = site.elements(0);
  site.set_shape(sizes ? *sizes : site.unknown_shape(site.length(0)));
  if (!sizes) return;
  for (const Dim& size : *sizes) site.demand_at_most(0, size);
  if (value && value->count() == 1) site.set_elements(broadcast_elements(facts_of(value->reshaped({})), *sizes));
}

std::optional<Dim> whole_scalar(const Site& site, size_t input) {
  if (!is_float(site.dtype(input))) return site.scalar(input);
  const std::optional<std::vector<Ratio>> ratios = float_elements(*site.node().input(input));
  if (!ratios || ratios->size() != 1 || ratios->front().denominator != 1) return std::nullopt;
  return ratios->front().numerator;
}

void range(Site& site) {
  const std::optional<Dim> start = whole_scalar(site, Range::kStart);
  const std::optional<Dim> limit = whole_scalar(site, Range::kLimit);
  const std::optional<Dim> delta = whole_scalar(site, Range::kDelta);
  if (!start || !limit || !delta || !provably_different(*delta, 0)) return site.set_shape({site.unknown_size()});
  const Dim count = maximum(ceil_divide(*limit - *start, *delta), 0);
  site.set_shape({count});
  if (count.number().value_or(INT64_MAX) > kMaxElements) return;
  // Such a Range puts a size on the GPU. With its element known, the rules for sizes would take it back to the host.
  if (count == 1 && !start->is_number()) return;
  Dims elements;
  for (int64_t index = 0; index < *count.number(); ++index) elements.push_back(*start + (*delta * index));
  site.set_elements(std::move(elements));
}

void random(Site& site) {
  site.set_type(type_attribute(site.node(), "dtype", DType::Float32));
  if (const Ints* shape = site.node().attribute<Ints>("shape")) site.set_shape(to_dims(*shape));
}

void multinomial(Site& site) {
  site.set_type(type_attribute(site.node(), "dtype", DType::Int32));
  site.set_shape({site.shape(0, 2, "input")[0], site.node().int_or("sample_size", 1)});
}

void one_hot(Site& site) {
  site.set_type(site.dtype(OneHot::kValues));
  Shape shape = site.shape(0);
  const size_t axis = site.axis(site.node().int_or("axis", -1), shape.size() + 1);
  const std::optional<Dim> depth = whole_scalar(site, OneHot::kDepth);
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), depth ? *depth : site.unknown_size());
  site.set_shape(std::move(shape));
}

}  // namespace

void add_generators(OperatorTable& table) {
  table.add("Constant", constant);
  table.add("Shape", shape_of);
  table.add("Size", size_of_tensor);
  table.add("ConstantOfShape", constant_of_shape);
  table.add("Range", range);
  table.add("RandomNormal|RandomUniform", random);
  table.add("Multinomial", multinomial);
  table.add("OneHot", one_hot);
}

}  // namespace onnxvet::ir
