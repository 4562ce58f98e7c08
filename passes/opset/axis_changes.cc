#include <algorithm>
#include <numeric>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "passes/opset/adapters.h"

// How operators are told their axes: negative ones from opset 11, and as inputs from 13 and 18.
namespace onnxvet::passes::opset {
namespace {

Ints from_front(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

bool has_negative(const Ints& list) {
  return std::any_of(list.begin(), list.end(), [](int64_t element) { return element < 0; });
}

void axis_from_front(Site& site) {
  const int64_t axis = site.node.int_or("axis", 0);
  if (axis >= 0) return;
  site.node.set_attribute("axis", site.node.is("OneHot") ? axis + site.rank() + 1 : site.positive(axis));
}

void axes_from_front(Site& site) {
  Ints axes = site.node.ints_or("axes", {});
  if (axes.empty()) return;
  if (has_negative(axes)) axes = from_front(axes, site.rank() + (site.node.is("Unsqueeze") ? std::ssize(axes) : 0));
  std::sort(axes.begin(), axes.end());  // the older shape inference of Squeeze needs them in order
  site.node.set_attribute("axes", axes);
}

void slice_axes_from_front(Site& site) {
  const std::optional<Tensor> axes = site.known(ir::Slice::kAxes);
  if (!axes || !has_negative(axes->ints())) return;
  site.node.set_input(ir::Slice::kAxes, site.constant(Tensor::from_ints(axes->dtype(), axes->dims(),
                                                                        from_front(axes->ints(), site.rank()))));
}

void gather_from_front(Site& site) {
  axis_from_front(site);
  const std::optional<Tensor> indices = site.known(1);
  if (!indices || !has_negative(indices->ints())) return;
  Value* size = site.add("Squeeze", {site.size_of(site.input(0), site.node.int_or("axis", 0)), site.ints({0})});
  size = site.cast(size, indices->dtype());
  site.node.set_input(1, site.add("Mod", {site.input(1), size}));
}

void scan_axes_from_front(Site& site) {
  const auto fix = [&](std::string_view name, std::span<Value* const> values) {
    Ints axes = site.node.ints_or(name, {});
    if (!has_negative(axes) || axes.size() > values.size()) return;
    for (size_t i = 0; i < axes.size(); ++i) {
      const Value* scanned = values.last(axes.size())[i];
      if (axes[i] >= 0) continue;
      if (!scanned || !scanned->shape()) refuse("it scans a negative axis of a value whose rank is not known");
      axes[i] += std::ssize(*scanned->shape());
    }
    site.node.set_attribute(name, axes);
  };
  fix("scan_input_axes", site.node.inputs());
  fix("scan_output_axes", site.node.outputs());
}

void axes_to_input(Site& site) {
  if (site.node.ints_or("axes", {}).empty()) site.node.remove_attribute("axes");
  list_to_input(site, "axes", 1);
}

Ints take_axes(Site& site) {
  const Ints axes = site.node.input(1) ? site.required(1, "axes").ints() : Ints{};
  site.keep_inputs(1);
  if (!axes.empty()) site.node.set_attribute("axes", axes);
  return axes;
}

void axes_to_attribute(Site& site) {
  if (take_axes(site).empty() && site.node.is("Unsqueeze")) site.replace({site.input(0)});
}

// Over no axes a reduction still does what it does to each element.
void reduction_axes_to_attribute(Site& site) {
  const bool none_means_none = site.node.int_or("noop_with_empty_axes", 0) != 0;
  site.node.remove_attribute("noop_with_empty_axes");
  if (!take_axes(site).empty() || !none_means_none) return;
  Value* data = site.input(0);
  if (ir::is_any(site.node, "ReduceL1|ReduceL2")) data = site.add("Abs", {data});
  if (site.node.is("ReduceSumSquare")) data = site.add("Mul", {data, data});
  if (site.node.is("ReduceLogSum")) data = site.add("Log", {data});
  site.replace({data});
}

bool only_ones_after(const ir::Shape& shape, int64_t axis) {
  return std::all_of(shape.begin() + axis + 1, shape.end(), [](const ir::Dim& size) { return size == 1; });
}

// Before opset 13 the Softmax family works on all axes from `axis` on, flattened.
void softmax_to_one_axis(Site& site) {
  const int64_t axis = site.node.int_or("axis", 1);
  Value* data = site.input(0);
  if (axis == -1 || (data->shape() && only_ones_after(site.shape(), site.positive(axis)))) {
    site.node.set_attribute("axis", axis);
    return;
  }
  Value* rows = site.add(site.node.op, {site.add("Flatten", {data}, {{"axis", axis}})}, {{"axis", int64_t{1}}});
  site.replace({site.add("Reshape", {rows, site.add("Shape", {data})}, {{"allowzero", int64_t{1}}})});
}

void softmax_to_trailing_axes(Site& site) {
  const int64_t axis = site.node.int_or("axis", -1);
  if (axis == -1 || only_ones_after(site.shape(), site.positive(axis))) {
    site.node.set_attribute("axis", axis);
    return;
  }
  Ints swap(site.shape().size());
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[site.positive(axis)], swap.back());
  Value* moved = site.add("Transpose", {site.input(0)}, {{"perm", swap}});
  site.replace({site.add("Transpose", {site.add(site.node.op, {moved})}, {{"perm", swap}})});
}

// The last extreme is the first one of the reversed data.
void drop_select_last_index(Site& site) {
  const bool last = site.node.int_or("select_last_index", 0) != 0;
  site.node.remove_attribute("select_last_index");
  if (!last) return;
  const int64_t axis = site.node.int_or("axis", 0);
  Value* data = site.input(0);
  Value* reversed =
      site.add("Slice", {data, site.ints({-1}), site.ints({INT64_MIN}), site.ints({axis}), site.ints({-1})});
  Value* highest = site.add("Squeeze", {site.add("Sub", {site.size_of(data, axis), site.ints({1})}), site.ints({0})});
  site.replace({site.add("Sub", {highest, site.add(site.node.op, {reversed}, site.node.attributes)})});
}

void dft_axis_to_input(Site& site) {
  site.node.set_input(ir::Dft::kAxis, site.scalar(DType::Int64, static_cast<double>(site.node.int_or("axis", 1))));
  site.node.remove_attribute("axis");
}

void dft_axis_to_attribute(Site& site) {
  const Ints axis = site.node.input(ir::Dft::kAxis) ? site.required(ir::Dft::kAxis, "axis").ints() : Ints{-2};
  if (axis.size() != 1) refuse("its axis is not one number");
  site.node.set_attribute("axis", site.positive(axis[0]));
  site.keep_inputs(site.node.input(ir::Dft::kLength) ? 2 : 1);
}

}  // namespace

void list_to_input(Site& site, std::string_view name, size_t index) {
  if (const Ints* list = site.node.attribute<Ints>(name)) site.node.set_input(index, site.ints(*list));
  site.node.remove_attribute(name);
}

void add_axis_changes(Changes& changes) {
  changes.insert(changes.end(),
                 {
                     {"ArgMax|ArgMin|Compress|Concat|Flatten|Hardmax|LogSoftmax|OneHot|Softmax|Split", 11, nullptr,
                      axis_from_front},
                     {ir::operators_with(ir::Trait::Reduction), 11, nullptr, axes_from_front},
                     {"Squeeze|Unsqueeze", 11, nullptr, axes_from_front},
                     {"Slice", 11, nullptr, slice_axes_from_front},
                     {"Gather", 11, nullptr, gather_from_front},
                     {"Scan", 11, nullptr, scan_axes_from_front},
                     {ir::operators_with(ir::Trait::FindsExtreme), 12, nullptr, drop_select_last_index},
                     {"Squeeze|Unsqueeze", 13, axes_to_input, axes_to_attribute},
                     {"ReduceSum", 13, axes_to_input, reduction_axes_to_attribute},
                     {"Hardmax|LogSoftmax|Softmax", 13, softmax_to_one_axis, softmax_to_trailing_axes},
                     {"ReduceL1|ReduceL2|ReduceLogSum|ReduceLogSumExp|ReduceMax|ReduceMean|ReduceMin|ReduceProd|"
                      "ReduceSumSquare",
                      18, axes_to_input, reduction_axes_to_attribute},
                     {"DFT", 20, dft_axis_to_input, dft_axis_to_attribute},
                 });
}

}  // namespace onnxvet::passes::opset
