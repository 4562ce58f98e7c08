// Operators that reduce axes.
#include <algorithm>
#include <numeric>

#include "ir/infer/operators.h"
#include "ir/ops/traits.h"

namespace onnxvet::ir {
namespace {

// No axes stand for all.
Shape reduced(const Site& site, const Ints& listed) {
  const Shape& input = site.shape(0);
  const std::vector<size_t> axes = site.axes(listed, input.size());
  Shape shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (!axes.empty() && std::find(axes.begin(), axes.end(), axis) == axes.end()) {
      shape.push_back(input[axis]);
    } else if (site.node().int_or("keepdims", 1) != 0) {
      shape.emplace_back(1);
    }
  }
  return shape;
}

std::optional<Dims> reduce_all(const std::string& op, const Dims& elements) {
  if (op == "ReduceProd") return Dims{product(elements)};
  if (op == "ReduceSum") return Dims{std::accumulate(elements.begin(), elements.end(), Dim(0))};
  if (elements.empty() || (op != "ReduceMin" && op != "ReduceMax")) return std::nullopt;
  return Dims{std::accumulate(elements.begin(), elements.end(), elements[0], op == "ReduceMin" ? minimum : maximum)};
}

void reduce(Site& site) {
  const bool keeps_axes = site.node().int_or("keepdims", 1) != 0;
  const std::optional<Ints> axes = site.int_list("axes", 1);
  if (!axes) {
    if (keeps_axes) site.set_shape(site.unknown_shape(site.shape(0).size()));
    return;
  }
  if (axes->empty() && site.node().int_or("noop_with_empty_axes", 0) != 0) return same_shape(site);
  if (axes->empty() && !keeps_axes) {
    site.set_shape({});
  } else {
    site.set_shape(reduced(site, *axes));
  }
  if (const Dims* elements = site.elements(0)) site.set_elements(reduce_all(site.node().op, *elements));
}

void find_extreme(Site& site) {
  site.set_type(DType::Int64);
  site.set_shape(reduced(site, {site.node().int_or("axis", 0)}));
}

void pool_globally(Site& site) {
  Shape shape = site.shape_of_at_least(0, 2, "input");
  std::fill(shape.begin() + 2, shape.end(), 1);
  site.set_shape(std::move(shape));
}

void loss(Site& site) {
  site.set_type(site.dtype(0), 1);
  site.result(1).shape = site.facts(0).shape;
  site.set_shape(site.node().string_or("reduction", "mean") == "none" ? site.shape(1) : Shape{});
}

void determinant(Site& site) {
  const Shape& input = site.shape_of_at_least(0, 2, "input");
  site.set_shape({input.begin(), input.end() - 2});
}

}  // namespace

void add_reductions(OperatorTable& table) {
  table.add(operators_with(Trait::Reduction), reduce);
  table.add(operators_with(Trait::FindsExtreme), find_extreme);
  table.add("GlobalAveragePool|GlobalLpPool|GlobalMaxPool", pool_globally);
  table.add("NegativeLogLikelihoodLoss|SoftmaxCrossEntropyLoss", loss);
  table.add("Det", determinant);
}

}  // namespace onnxvet::ir
