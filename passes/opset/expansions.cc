#include <cmath>
#include <numbers>

#include "ir/ops/operands.h"
#include "ir/schema/schema.h"
#include "passes/opset/adapters.h"

// Operators that an older opset lacks. ONNX defines many of them by a function; we have our own formula where it has
// none, or where its function loses precision or takes far more nodes.
namespace onnxvet::passes::opset {
namespace {

Value* number(Site& site, double value) { return site.scalar(site.dtype(), value); }

void gelu(Site& site) {
  Value* x = site.input(0);
  Value* sigmoid_like = nullptr;
  if (site.node.string_or("approximate", "none") == "tanh") {
    Value* cubic = site.add("Mul", {site.add("Pow", {x, number(site, 3)}), number(site, 0.044715)});
    Value* inner = site.add("Mul", {site.add("Add", {x, cubic}), number(site, std::sqrt(2 / std::numbers::pi))});
    sigmoid_like = site.add("Tanh", {inner});
  } else {
    sigmoid_like = site.add("Erf", {site.add("Div", {x, number(site, std::numbers::sqrt2)})});
  }
  Value* gated = site.add("Mul", {x, site.add("Add", {sigmoid_like, number(site, 1)})});
  site.replace({site.add("Mul", {gated, number(site, 0.5)})});
}

void cast_like(Site& site) { site.replace({site.cast(site.input(0), site.dtype(1))}); }

// The statistics are computed in float32 or wider.
DType stash_type(const Site& site) { return site.dtype() == DType::Float64 ? DType::Float64 : DType::Float32; }

Ints normalized_axes(const Site& site) {
  const int64_t axis = site.node.int_or("axis", -1);
  if (axis == -1) return {-1};
  Ints axes;
  for (int64_t i = site.positive(axis); i < site.rank(); ++i) axes.push_back(i - site.rank());
  return axes;
}

Value* mean(Site& site, Value* x, const Ints& axes) { return site.add("ReduceMean", {x, site.ints(axes)}); }

// The root of the mean square, plus epsilon under the root.
Value* deviation(Site& site, Value* x, const Ints& axes) {
  Value* square = site.add("Pow", {x, site.scalar(stash_type(site), 2)});
  Value* epsilon = site.scalar(stash_type(site), site.node.float_or("epsilon", 1e-5F));
  return site.add("Sqrt", {site.add("Add", {mean(site, square, axes), epsilon})});
}

void layer_normalization(Site& site) {
  Ints axes = normalized_axes(site);
  // ONNX Runtime ignores negative axes when it reduces an empty tensor, which would show in the statistics.
  if ((site.uses_output(1) || site.uses_output(2)) && site.input(0)->shape()) {
    for (int64_t& axis : axes) axis = site.positive(axis);
  }
  Value* x = site.cast(site.input(0), stash_type(site));
  Value* centre = mean(site, x, axes);
  Value* centred = site.add("Sub", {x, centre});
  Value* spread = deviation(site, centred, axes);
  Value* y = site.add(
      "Mul", {site.cast(site.add("Div", {centred, spread}), site.dtype()), site.input(ir::Normalization::kGain)});
  if (site.node.input(ir::Normalization::kBias)) y = site.add("Add", {y, site.input(ir::Normalization::kBias)});
  const auto statistics = static_cast<DType>(site.node.int_or("stash_type", 1));
  site.replace({y, site.cast(centre, statistics), site.cast(site.add("Reciprocal", {spread}), statistics)});
}

void rms_normalization(Site& site) {
  Value* x = site.cast(site.input(0), stash_type(site));
  Value* normalized = site.add("Div", {x, deviation(site, x, normalized_axes(site))});
  site.replace({site.add(
      "Mul", {site.cast(normalized, site.dtype(ir::Normalization::kGain)), site.input(ir::Normalization::kGain)})});
}

void group_normalization(Site& site) {
  constexpr int64_t kMostGroups = 1 << 24;
  const int64_t groups = site.node.int_or("num_groups", 0);
  if (groups < 1 || groups > kMostGroups || site.rank() < 2) refuse("its groups do not fit its input");
  const bool per_group = site.opset < 21;
  const auto scaled = [&](Value* x, int64_t rank) {
    Ints column(rank - 1, 1);
    column[0] = -1;
    x = site.add("Mul", {x, site.add("Reshape", {site.input(ir::Normalization::kGain), site.ints(column)})});
    return site.add("Add", {x, site.add("Reshape", {site.input(ir::Normalization::kBias), site.ints(column)})});
  };
  const auto filled = [&](double value) { return site.constant(Tensor::filled(site.dtype(), {groups}, value)); };
  Value* y = site.add("Reshape", {site.input(0), site.ints({0, groups, -1})});
  if (site.dtype() == DType::Float64) {  // ONNX Runtime has no such InstanceNormalization
    Value* centred = site.add("Sub", {y, mean(site, y, {-1})});
    y = site.add("Div", {centred, deviation(site, centred, {-1})});
  } else {
    y = site.add("InstanceNormalization", {y, filled(1), filled(0)},
                 {{"epsilon", site.node.float_or("epsilon", 1e-5F)}});
  }
  y = site.add("Reshape", {per_group ? scaled(y, 3) : y, site.add("Shape", {site.input(0)})});
  site.replace({per_group ? y : scaled(y, site.rank())});
}

// 0, 1, .. for a list that holds the count.
Value* positions(Site& site, Value* count) {
  Value* ones = site.add("ConstantOfShape", {count}, {{"value", Tensor::filled(DType::Bool, {1}, 1)}});
  return site.add("Squeeze", {site.add("NonZero", {ones}), site.ints({0})});
}

// The count is the ceiling of (limit - start) / delta.
Value* range_count(Site& site) {
  Value* span = site.add("Sub", {site.input(ir::Range::kLimit), site.input(ir::Range::kStart)});
  Value* delta = site.input(ir::Range::kDelta);
  if (ir::is_float(site.dtype())) return site.add("Ceil", {site.add("Div", {span, delta})});
  const std::optional<Tensor> step = site.known(ir::Range::kDelta);
  if (step && step->uniform_value() == 1.0) return span;
  Value* nearly_a_step = site.add("Sub", {delta, site.add("Sign", {delta})});
  return site.add("Div", {site.add("Add", {span, nearly_a_step}), delta});
}

void range(Site& site) {
  Value* count = site.add("Max", {site.cast(range_count(site), DType::Int64), site.ints({0})});
  Value* indices = positions(site, count);
  site.replace({site.add("Add", {site.add("Mul", {site.cast(indices, site.dtype()), site.input(ir::Range::kDelta)}),
                                 site.input(ir::Range::kStart)})});
}

void trilu(Site& site) {
  Value* x = site.input(0);
  const auto along = [&](int64_t axis) {
    Value* size = site.add("Squeeze", {site.size_of(x, axis), site.ints({0})});
    return site.add("Range", {site.scalar(DType::Int64, 0), size, site.scalar(DType::Int64, 1)});
  };
  Value* diagonal = site.add("Unsqueeze", {along(-2), site.ints({1})});
  if (site.node.input(1)) diagonal = site.add("Add", {diagonal, site.input(1)});
  Value* outside = site.add(site.node.int_or("upper", 1) != 0 ? "Less" : "Greater", {along(-1), diagonal});
  if (site.dtype() == DType::Bool) return site.replace({site.add("And", {x, site.add("Not", {outside})})});
  if (!ir::is_numeric(site.dtype())) refuse("Trilu on {} needs opset 14", name_of(site.dtype()));
  site.replace({site.add("Where", {outside, number(site, 0), x})});
}

// Halves go to the even neighbour.
void round_to_even(Site& site) {
  Value* x = site.input(0);
  Value* half = number(site, 0.5);
  Value* below = site.add("Floor", {x});
  Value* fraction = site.add("Sub", {x, below});
  Value* halved = site.add("Mul", {below, half});
  Value* is_odd = site.add("Greater", {halved, site.add("Floor", {halved})});
  Value* odd_tie = site.add("And", {is_odd, site.add("Not", {site.add("Less", {fraction, half})})});
  Value* goes_up = site.add("Or", {site.add("Greater", {fraction, half}), odd_tie});
  site.replace({site.add("Add", {below, site.cast(goes_up, site.dtype())})});
}

void scatter_elements(Site& site) {
  const int64_t axis = site.positive(site.node.int_or("axis", 0));
  Value* indices = site.input(ir::Scatter::kIndices);
  indices = site.add("Mod", {indices, site.cast(site.size_of(site.input(0), axis), site.dtype(ir::Scatter::kIndices))});
  site.replace(
      {site.add_node(10, "Scatter", {site.input(0), indices, site.input(ir::Scatter::kUpdates)}, {{"axis", axis}})
           .output()});
}

// On whole numbers, which have no NaN, one comparison is enough.
void compare_or_equal(Site& site) {
  const Values operands{site.input(0), site.input(1)};
  const bool greater = site.node.is("GreaterOrEqual");
  if (ir::is_integer(site.input(0)->dtype())) {
    return site.replace({site.add("Not", {site.add(greater ? "Less" : "Greater", operands)})});
  }
  site.replace({site.add("Or", {site.add(greater ? "Greater" : "Less", operands), site.add("Equal", operands)})});
}

void bitwise_not(Site& site) {
  const Tensor all_ones = Tensor::from_ints(site.dtype(), {}, Ints{-1});
  site.replace({site.add("Sub", {site.constant(all_ones), site.input(0)})});
}

// Each step multiplies by the products so far, moved twice as far as in the step before.
void cumulative_product(Site& site) {
  const int64_t axis = site.positive(site.required(1, "axis").int_at(0));
  const std::optional<int64_t> length = site.shape()[axis].number();
  if (!length) refuse("CumProd along a dynamic axis needs opset 26");
  const bool is_reversed = site.node.int_or("reverse", 0) != 0;
  const auto moved = [&](Value* x, int64_t distance) {
    Ints pads(2 * site.rank());
    pads[axis + (is_reversed ? site.rank() : 0)] = distance;
    Value* padded = site.add("Pad", {x, site.ints(pads), number(site, 1)});
    const int64_t first = is_reversed ? distance : 0;
    return site.slice(padded, axis, first, first + *length);
  };
  Value* products = site.node.int_or("exclusive", 0) != 0 ? moved(site.input(0), 1) : site.input(0);
  for (int64_t distance = 1; distance < *length; distance += std::min(distance, *length - distance))
    products = site.add("Mul", {products, moved(products, distance)});
  site.replace({site.add("Identity", {products})});
}

void tensor_scatter(Site& site) {
  const int64_t axis = site.positive(site.node.int_or("axis", -2));
  const auto along = [&](Value* list, int64_t kept) {
    Ints shape(site.rank(), 1);
    shape[kept] = -1;
    return site.add("Reshape", {list, site.ints(shape)});
  };
  Value* update = site.input(1);
  Value* count = site.add("Squeeze", {site.size_of(update, axis), site.ints({0})});
  Value* places = along(site.add("Range", {site.scalar(DType::Int64, 0), count, site.scalar(DType::Int64, 1)}), axis);
  if (site.node.input(2)) places = site.add("Add", {places, along(site.input(2), 0)});
  if (site.node.string_or("mode", "linear") == "circular")
    places = site.add("Mod", {places, site.size_of(site.input(0), axis)});
  places = site.add("Expand", {places, site.add("Shape", {update})});
  site.replace({site.add("ScatterElements", {site.input(0), places, update}, {{"axis", axis}})});
}

void by_standard_definition(Site& site) {
  const std::optional<ir::Model> definition = ir::standard_definition(site.node, site.opset);
  if (!definition) refuse("{} needs opset {}", site.node.op, site.opset);
  const int64_t written_for = definition->opset() > 0 ? definition->opset() : site.opset;
  site.replace(site.add_body(written_for, *definition->graph, site.node.inputs()));
}

}  // namespace

void expand(Site& site) {
  static constexpr std::pair<std::string_view, Adapt> kFormulas[] = {
      {"BitwiseNot", bitwise_not},
      {"CastLike", cast_like},
      {"CumProd", cumulative_product},
      {"Expm1", expand_expm1},
      {"Gelu", gelu},
      {"GreaterOrEqual", compare_or_equal},
      {"GroupNormalization", group_normalization},
      {"LayerNormalization", layer_normalization},
      {"LessOrEqual", compare_or_equal},
      {"Log1p", expand_log1p},
      {"RMSNormalization", rms_normalization},
      {"Range", range},
      {"Round", round_to_even},
      {"ScatterElements", scatter_elements},
      {"TensorScatter", tensor_scatter},
      {"Trilu", trilu},
  };
  for (const auto& [op, formula] : kFormulas) {
    if (site.node.op == op) return formula(site);
  }
  // Its definition takes head counts for a sign of packed heads.
  if (site.node.is("Attention")) drop_needless_head_counts(site);
  by_standard_definition(site);
}

}  // namespace onnxvet::passes::opset
