#include <algorithm>

#include "ir/copy.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "passes/opset/adapters.h"

// Layers, quantization and control flow.
namespace onnxvet::passes::opset {
namespace {

bool uses_outputs_from(const Site& site, size_t first) {
  for (size_t i = first; i < site.node.outputs().size(); ++i) {
    if (site.uses_output(i)) return true;
  }
  return false;
}

bool lists_statistics(const Node& node) {
  return node.outputs().size() > 1 &&
         std::any_of(node.outputs().begin() + 1, node.outputs().end(), [](const Value* output) { return output; });
}

// With spatial=0 each parameter has the shape of one sample, so plain arithmetic broadcasts it.
void batch_norm_without_spatial(Site& site) {
  const bool spatial = site.node.int_or("spatial", 1) != 0;
  site.node.remove_attribute("spatial");
  if (spatial) return;
  if (lists_statistics(site.node)) refuse("it trains with spatial=0");
  Value* epsilon = site.scalar(site.dtype(), site.node.float_or("epsilon", 1e-5F));
  Value* gain =
      site.add("Div", {site.input(ir::BatchNormalization::kGain),
                       site.add("Sqrt", {site.add("Add", {site.input(ir::BatchNormalization::kVariance), epsilon})})});
  Value* centred = site.add("Sub", {site.input(0), site.input(ir::BatchNormalization::kMean)});
  site.replace({site.add("Add", {site.add("Mul", {centred, gain}), site.input(ir::BatchNormalization::kBias)})});
}

// Before opset 14 the extra outputs are what asks for training.
void batch_norm_state_mode(Site& site) {
  if (!lists_statistics(site.node)) return;
  if (uses_outputs_from(site, 3)) refuse("opset 14 has no outputs for the saved mean and variance");
  ir::Attributes attributes = site.node.attributes;
  attributes.push_back({"training_mode", int64_t{1}});
  const Values inputs(site.node.inputs().begin(), site.node.inputs().end());
  const Node& trained = site.add_node(kHelperOpset, site.node.op, inputs, std::move(attributes), 3);
  site.replace({trained.output(0), trained.output(1), trained.output(2)});
}

void dropout_mask_to_bool(Site& site) {
  if (!site.uses_output(ir::Dropout::Out::kMask)) return site.node.omit_output(ir::Dropout::Out::kMask);
  const DType type = site.dtype();
  site.wrap_output(ir::Dropout::Out::kMask, DType::Bool, [&](Value* mask) { return site.cast(mask, type); });
}

void dropout_ratio_to_input(Site& site) {
  if (const auto* ratio = site.node.attribute<float>("ratio"))
    site.node.set_input(ir::Dropout::kRatio, site.scalar(DType::Float32, *ratio));
  site.node.remove_attribute("ratio");
}

void dropout_for_inference(Site& site) {
  const auto is_zero = [&](size_t index) {
    const std::optional<Tensor> tensor = site.known(index);
    return tensor && tensor->uniform_value() == 0.0;
  };
  if (site.node.input(ir::Dropout::kTrainingMode) && !is_zero(ir::Dropout::kTrainingMode) &&
      !is_zero(ir::Dropout::kRatio))
    refuse("its training mode needs opset 12");
  Values results{site.input(0)};
  if (site.uses_output(ir::Dropout::Out::kMask)) {
    Value* shape = site.add("Shape", {site.input(0)});
    results.push_back(site.add("ConstantOfShape", {shape}, {{"value", Tensor::filled(DType::Bool, {1}, 1)}}));
  }
  site.replace(results);
}

// From opset 13 ONNX's checker fails on a node that leaves them to the default.
void spell_normalized_axes(Site& site) { site.node.set_attribute("axes", site.node.ints_or("axes", {0, 2, 3})); }

// Opset 29 added the epsilon, and float32 statistics for half types.
void normalization_with_fixed_epsilon(Site& site) {
  spell_normalized_axes(site);
  if (site.node.float_or("epsilon", 1e-9F) != 1e-9F || ir::bits_of(site.dtype()) == 16 ||
      site.node.ints_or("axes", {}).empty()) {
    expand(site);
  }
}

void gemm_of_matrices(Site& site) {
  if (site.input(ir::Gemm::kLeft)->rank() != 2) expand(site);
}

void gemm_with_bias(Site& site) {
  if (!site.node.input(ir::Gemm::kAddend))
    site.node.set_input(ir::Gemm::kAddend, site.constant(Tensor::filled(site.dtype(), {1}, 0)));
}

void drop_unit_dilations(Site& site) {
  if (!ir::read_window(site.node).is_dilated()) site.node.remove_attribute("dilations");
}

// With ceil_mode a last window may reach past the padding. No average counts that part, but before opset 19 ONNX
// Runtime does if it counts the padding. So the padding becomes a node, and the pool counts none.
void average_pool_without_overhang(Site& site) {
  drop_unit_dilations(site);
  const ir::Window window = ir::read_window(site.node);
  if (!window.ceil_mode || site.node.int_or("count_include_pad", 0) == 0 || window.is_same() || !window.is_complete())
    return;
  const size_t rank = window.axes + 2;
  Ints border(2 * rank);
  for (size_t i = 0; i < window.axes; ++i) {
    // A window that starts in the padding is left out, and would not be if that were data.
    if (window.pad_after(i) > 0 && window.strides[i] > window.kernel[i] - window.pad_after(i)) return;
    border[2 + i] = window.pad_before(i);
    border[rank + 2 + i] = window.pad_after(i);
  }
  site.node.remove_attribute("count_include_pad");
  site.node.remove_attribute("pads");
  if (window.states_pads()) site.node.set_input(0, site.add("Pad", {site.input(0), site.ints(border)}));
}

// From opset 22 ceil_mode leaves out a last window that starts in the padding. Runtimes always did so, but the older
// shape inference counts it. Where that would show, rounding down with more padding gives the same windows.
void pool_without_empty_window(Site& site) {
  const ir::Window window = ir::read_window(site.node);
  const ir::Shape* shape = site.input(0)->shape();
  if (!window.ceil_mode || window.auto_pad != ir::AutoPad::NotSet || !window.is_complete() || !shape ||
      shape->size() != window.axes + 2) {
    return;
  }
  Ints pads = window.pads;
  bool drops = false;
  bool overhangs = false;
  for (size_t i = 0; i < window.axes; ++i) {
    const std::optional<int64_t> size = (*shape)[i + 2].number();
    const int64_t stride = window.strides[i];
    if (!size || stride < 1) return;
    const int64_t data_end = window.pad_before(i) + *size;
    const int64_t room = data_end + window.pad_after(i) - window.extent(i);
    const int64_t last_start = (room + stride - 1) / stride * stride;
    drops = drops || last_start >= data_end;
    if (last_start >= data_end || last_start <= room) continue;
    pads[window.axes + i] += last_start - room;
    overhangs = true;
  }
  if (!drops || (overhangs && site.node.int_or("count_include_pad", 0) != 0)) return;
  site.node.remove_attribute("ceil_mode");
  site.node.set_attribute("pads", pads);
}

void recurrence_with_time_first(Site& site) {
  const bool batch_first = site.node.int_or("layout", 0) != 0;
  site.node.remove_attribute("layout");
  if (!batch_first) return;
  const auto transposed = [&](Value* value, const Ints& perm) {
    return site.add("Transpose", {value}, {{"perm", perm}});
  };
  for (const size_t index : {ir::Recurrent::kInput, ir::Recurrent::kInitialHidden, ir::Recurrent::kInitialCell}) {
    if (site.node.input(index)) site.node.set_input(index, transposed(site.input(index), {1, 0, 2}));
  }
  for (size_t index = 0; index < site.node.outputs().size(); ++index) {
    site.wrap_output(index, site.input(0)->dtype(), [&](Value* output) {
      output->facts.shape.reset();
      return transposed(output, index == 0 ? Ints{2, 0, 1, 3} : Ints{1, 0, 2});
    });
  }
}

void roi_align_keep_corners(Site& site) {
  site.node.set_attribute("coordinate_transformation_mode", "output_half_pixel");
}

// Shifting the boxes would not do: the older operator also widens each to one pixel.
void roi_align_corners_only(Site& site) {
  if (site.node.string_or("coordinate_transformation_mode", "half_pixel") != "output_half_pixel") {
    refuse("its half_pixel mode needs opset 16");
  }
  site.node.remove_attribute("coordinate_transformation_mode");
}

void grid_sample_to_new_modes(Site& site) {
  const std::string mode = site.node.string_or("mode", "");
  if (mode.starts_with("bi")) site.node.set_attribute("mode", mode.substr(2));
}

void grid_sample_to_old_modes(Site& site) {
  if (site.rank() != 4) refuse("only two spatial axes can be sampled before opset 20");
  const std::string mode = site.node.string_or("mode", "");
  if (mode == "linear" || mode == "cubic") site.node.set_attribute("mode", "bi" + mode);
}

// The scale and bias were given for each group, and are now for each channel.
void group_norm_per_channel(Site& site) {
  Value* repeats = site.add("Div", {site.size_of(site.input(0), 1), site.ints({site.node.int_or("num_groups", 1)})});
  Value* table = site.add("Concat", {site.ints({1}), repeats}, {{"axis", int64_t{0}}});
  for (const size_t index : {ir::Normalization::kGain, ir::Normalization::kBias}) {
    Value* column = site.add("Reshape", {site.input(index), site.ints({-1, 1})});
    site.node.set_input(index, site.add("Reshape", {site.add("Expand", {column, table}), site.ints({-1})}));
  }
}

void quantization_per_tensor(Site& site) {
  const ir::Shape& scale = site.shape(ir::Quantization::kScale);
  if (!scale.empty() && scale != ir::Shape{1}) refuse("a scale for each channel needs opset 13");
  site.node.remove_attribute("axis");
}

// The zero point's type is the older way to choose the output's.
void quantize_type_to_zero_point(Site& site) {
  const auto type = static_cast<DType>(site.node.int_or("output_dtype", 0));
  site.node.remove_attribute("output_dtype");
  if (type == DType::Undefined || type == DType::UInt8 || site.node.input(ir::Quantization::kZeroPoint)) return;
  const std::optional<Ints> dims = ir::numbers(site.shape(ir::Quantization::kScale));
  if (type != DType::Int8 || !dims) refuse("its output type {} needs opset 21", name_of(type));
  site.node.set_input(ir::Quantization::kZeroPoint, site.constant(Tensor::filled(type, *dims, 0)));
}

// Both attributes default to the scale's type.
void drop_type_of_scale(Site& site) {
  const std::string_view name = site.node.is("QuantizeLinear") ? "precision" : "output_dtype";
  if (site.node.int_or(name, 0) == static_cast<int64_t>(site.dtype(ir::Quantization::kScale)))
    site.node.remove_attribute(name);
}

void if_with_equal_shapes(Site& site) {
  const ir::Graph* first = site.node.subgraph("then_branch");
  const ir::Graph* second = site.node.subgraph("else_branch");
  if (!first || !second) refuse("it lacks a branch");
  for (size_t i = 0; i < std::min(first->outputs().size(), second->outputs().size()); ++i) {
    const ir::Shape* a = first->outputs()[i]->shape();
    const ir::Shape* b = second->outputs()[i]->shape();
    const auto may_be_equal = [](const ir::Dim& x, const ir::Dim& y) { return !provably_different(x, y); };
    if (!a || !b || std::equal(a->begin(), a->end(), b->begin(), b->end(), may_be_equal)) continue;
    refuse("its branches give {} and {}, and unequal shapes need opset 11", ir::to_string(*a), ir::to_string(*b));
  }
}

// In opset 8 every input and output has a batch axis in front, which an outer Scan now walks.
void scan_without_batch(Site& site) {
  const ir::Graph* step = site.node.subgraph("body");
  if (site.node.input(0)) refuse("opset 9 has no Scan with sequence lengths");
  if (!step || site.node.inputs().size() < 2) refuse("it has no body or no inputs");
  const Values batches(site.node.inputs().begin() + 1, site.node.inputs().end());
  Node& outer = site.add_node(9, "Scan", batches, {{"num_scan_inputs", int64_t{std::ssize(batches)}}},
                              site.node.outputs().size());
  ir::Graph& sample = outer.add_subgraph("body");
  sample.name = "sample";
  for (size_t i = 0; i < batches.size(); ++i) sample.add_input(site.fresh_name("sample"), std::nullopt);
  Node& inner = sample.add_node("Scan", sample.inputs());
  inner.origins = site.node.origins;
  inner.set_attribute("num_scan_inputs", site.node.int_or("num_scan_inputs", 0));
  if (const auto* directions = site.node.attribute<Ints>("directions")) {
    inner.set_attribute("scan_input_directions", *directions);
  }
  ir::ValueMap map;
  ir::copy_graph(*step, inner.add_subgraph("body"), map);
  for (size_t i = 0; i < outer.outputs().size(); ++i) sample.add_output(inner.add_output(site.fresh_name("sample")));
  site.replace(Values(outer.outputs().begin(), outer.outputs().end()));
}

}  // namespace

void add_network_changes(Changes& changes) {
  changes.insert(changes.end(), {
                                    {"BatchNormalization", 9, batch_norm_without_spatial, nullptr},
                                    {"Scan", 9, scan_without_batch, nullptr},
                                    {"Dropout", 10, dropout_mask_to_bool, nullptr},
                                    {"Gemm", 11, nullptr, gemm_with_bias},
                                    {"If", 11, nullptr, if_with_equal_shapes},
                                    {"Dropout", 12, dropout_ratio_to_input, dropout_for_inference},
                                    {"QuantizeLinear|DequantizeLinear", 13, nullptr, quantization_per_tensor},
                                    {"MeanVarianceNormalization", 13, spell_normalized_axes, nullptr},
                                    {"BatchNormalization", 14, batch_norm_state_mode, nullptr},
                                    {ir::operators_with(ir::Trait::Recurrent), 14, nullptr, recurrence_with_time_first},
                                    {"RoiAlign", 16, roi_align_keep_corners, roi_align_corners_only},
                                    {"LpPool", 18, nullptr, drop_unit_dilations},
                                    {"AveragePool", 19, nullptr, average_pool_without_overhang},
                                    {"GridSample", 20, grid_sample_to_new_modes, grid_sample_to_old_modes},
                                    // ONNX has withdrawn the version of opset 18, so going down expands it.
                                    {"GroupNormalization", 21, group_norm_per_channel, expand},
                                    {"QuantizeLinear", 21, nullptr, quantize_type_to_zero_point},
                                    {ir::operators_with(ir::Trait::Pool), 22, nullptr, pool_without_empty_window},
                                    {"QuantizeLinear|DequantizeLinear", 23, nullptr, drop_type_of_scale},
                                    {"Gemm", ir::Gemm::kAnyRankOpset, nullptr, gemm_of_matrices},
                                    {"MeanVarianceNormalization", 29, nullptr, normalization_with_fixed_epsilon},
                                });
}

}  // namespace onnxvet::passes::opset
