// A Pad in front of a sliding window becomes the window's own padding.
#include <algorithm>
#include <limits>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "ir/symbolic/algebra.h"
#include "passes/common/builders.h"
#include "passes/common/weights.h"
#include "passes/fuse_conv/rules.h"

namespace onnxvet::passes::fuse_conv {
namespace {

using ir::Ints;

Checked<ir::Padding> read_constant_pad(const Node& pad) {
  if (reads_dequantized(pad)) return Unfit{kQuantized};
  const auto padding = ir::read_pad(pad);
  if (!padding || !padding->value) return Unfit{"the Pad's parameters are not constant"};
  if (padding->mode != "constant") return Unfit{text("the Pad's mode is {}", padding->mode)};
  return *padding;
}

// The `pads` attribute of `node` once it does the work of the Pad too.
Checked<Ints> joined_pads(const ir::Padding& padding, const Node& node) {
  constexpr int64_t kLargestPad = std::numeric_limits<int32_t>::max() / 2;
  const ir::Window window = ir::read_window(node, std::max<size_t>(padding.before.size(), 2) - 2);
  if (reads_dequantized(node)) return Unfit{kQuantized};
  if (!window.has_fixed_pads()) return Unfit{"the window pads by auto_pad"};
  if (padding.before.size() < 3) return Unfit{"the input has no spatial axis"};
  Ints pads;
  for (const Ints* side : {&padding.before, &padding.after}) {
    if ((*side)[0] != 0 || (*side)[1] != 0) return Unfit{"the Pad changes the batch or the channels"};
    pads.insert(pads.end(), side->begin() + 2, side->end());
  }
  const Ints own = window.auto_pad == ir::AutoPad::Valid ? Ints(pads.size()) : window.pads;
  if (own.size() != pads.size()) return Unfit{"the pads do not fit the rank"};
  for (size_t i = 0; i < pads.size(); ++i) {
    if (std::min(own[i], pads[i]) < 0) return Unfit{"a negative pad crops"};
    if (std::max(own[i], pads[i]) > kLargestPad) return Unfit{"the pads are too large"};
    pads[i] += own[i];
  }
  return pads;
}

Rewrite absorb(const Match& m, ir::Attributes changed) {
  const Node& window = m.root();
  if (window.find_attribute("auto_pad")) changed.push_back(ir::auto_pad_attribute(ir::AutoPad::NotSet));
  Inputs inputs(window.inputs().begin(), window.inputs().end());
  inputs[0] = m.value("x");
  Patch patch = m.patch();
  return patch.replace(window, patch.add_like(window, inputs, changed));
}

// Conv(Pad(x, p), pads=q)  ->  Conv(x, pads=p + q)
Rewrite fuse_into_conv(const Match& m) {
  const auto padding = read_constant_pad(m.node("pad"));
  if (!padding) return padding.declined();
  if (padding->value != 0) return decline("the fill is not zero");
  const auto pads = joined_pads(*padding, m.root());
  if (!pads) return pads.declined();
  return absorb(m, {{"pads", *pads}});
}

// Conv(Pad(x, pads))  ->  Conv(x, auto_pad=SAME_UPPER), if the symbolic pads equal those of SAME_UPPER
// Models ported from TensorFlow compute SAME padding from the size of the image.
Rewrite fuse_computed_pads(const Match& m) {
  const Node& conv = m.root();
  const Node& pad = m.node("pad");
  const auto& pads = m.value("pads")->facts.elements;
  const ir::Shape* image = m.value("x")->shape();
  const auto filter = m.value("w")->shape() ? ir::numbers(*m.value("w")->shape()) : std::nullopt;
  if (!pads || ir::numbers(*pads)) return decline("the pads are constant or unknown");
  if (reads_dequantized(pad) || reads_dequantized(conv)) return decline(kQuantized);
  if (pad.string_or("mode", "constant") != "constant" || pad.input(ir::Pad::kAxes) ||
      (pad.input(ir::Pad::kFill) &&
       (!pad.constant_input(ir::Pad::kFill) || pad.constant_input(ir::Pad::kFill)->uniform_value() != 0))) {
    return decline("the fill is not zero, or the Pad lists axes");
  }
  const size_t rank = image ? image->size() : 0;
  const ir::Window window = ir::read_window(conv, std::max<size_t>(rank, 2) - 2);
  if (!window.has_fixed_pads() || window.states_pads() || window.is_dilated())
    return decline("the Conv pads or dilates");
  if (rank < 3 || !filter || filter->size() != rank) return decline("a shape is unknown");
  if (window.strides.size() != window.axes) return decline("the strides do not fit the rank");
  std::vector<ir::Dim> same(2 * rank);
  for (size_t axis = 2; axis < rank; ++axis) {
    const int64_t stride = window.strides[axis - 2];
    // Runtimes disagree about a total below zero.
    if (stride < 1 || (*filter)[axis] < stride) return decline("the window is shorter than its stride");
    const ir::Dim& size = (*image)[axis];
    const ir::Dim total = ir::maximum(((ir::ceil_divide(size, stride) - 1) * stride) + (*filter)[axis] - size, 0);
    same[axis] = ir::floor_divide(total, 2);
    same[rank + axis] = total - same[axis];
  }
  if (*pads != same) return decline("the pads are not those of SAME_UPPER");
  ir::Attributes attributes = conv.attributes;
  std::erase_if(attributes, [](const ir::Attribute& old) { return old.name == "pads" || old.name == "auto_pad"; });
  attributes.push_back(ir::auto_pad_attribute(ir::AutoPad::SameUpper));
  Patch patch = m.patch();
  return patch.replace(conv.output(), patch.add("Conv", inputs_with(conv, 0, m.value("x")), std::move(attributes)));
}

// MaxPool ignores its own padding, which is the same as a fill that never wins.
bool never_wins(double fill, const Value& x) {
  return fill == -std::numeric_limits<double>::infinity() ||
         (x.dtype() == ir::DType::Float32 && fill == std::numeric_limits<float>::lowest()) ||
         (fill <= 0 && x.produced_by("Relu"));
}

std::optional<std::string> why_fill_differs(const Match& m, double fill) {
  const Node& pool = m.root();
  if (pool.is("MaxPool")) {
    if (pool.output(1)) return "the indices count the padding";
    if (!never_wins(fill, *m.value("x"))) return "the fill may win the maximum";
    return std::nullopt;
  }
  if (fill != 0) return "the fill is not zero";
  if (!pool.is("AveragePool")) return std::nullopt;
  if (m.opset() < 7) return "this opset has no count_include_pad";
  if (pool.int_or("count_include_pad", 0) == 0 && ir::read_window(pool).states_pads()) {
    return "the average would count only some of the padding";
  }
  return std::nullopt;
}

// Whether the last window ends where the padded input does, so that ceil_mode adds none.
bool windows_fit_exactly(const ir::Window& window, const Value& input) {
  if (!window.is_complete()) return false;
  for (size_t axis = 0; axis < window.axes; ++axis) {
    const int64_t stride = window.strides[axis];
    if (stride == 1) continue;
    const auto size = ir::fixed_size(input, static_cast<int64_t>(axis) + 2);
    if (!size || stride < 1) return false;
    if ((*size + window.pad_before(axis) + window.pad_after(axis) - window.extent(axis)) % stride != 0) return false;
  }
  return true;
}

// pool(Pad(x, p), pads=q)  ->  pool(x, pads=p + q)
Rewrite fuse_into_pool(const Match& m) {
  const Node& pool = m.root();
  const auto padding = read_constant_pad(m.node("pad"));
  if (!padding) return padding.declined();
  if (auto why = why_fill_differs(m, padding->value.value_or(0))) return decline(*why);
  const ir::Window window = ir::read_window(pool);
  if (window.is_dilated()) return decline("a dilated window may see only padding");
  const auto pads = joined_pads(*padding, pool);
  if (!pads) return pads.declined();
  if (pads->size() != 2 * window.axes) return decline("the kernel does not fit the rank");
  for (size_t i = 0; i < pads->size(); ++i) {
    if ((*pads)[i] >= window.kernel[i % window.axes]) return decline("a window would see only padding");
  }
  ir::Attributes changed{{"pads", *pads}};
  if (window.ceil_mode) {
    if (!windows_fit_exactly(window, *pool.input(0)))
      return decline("ceil_mode drops a window that starts in the pool's padding");
    changed.push_back({"ceil_mode", int64_t{0}});
  }
  if (pool.is("AveragePool")) changed.push_back({"count_include_pad", int64_t{1}});
  return absorb(m, std::move(changed));
}

}  // namespace

void add_pad_rules(Rules& rules) {
  rules.push_back({.name = "fuse-conv/pad",
                   .summary = "Fold a Pad with zeros into the Conv after it",
                   .phase = Phase::Fuse,
                   .patterns = {"Conv(pad:&Pad(x, ...), w, ...)"},
                   .rewrite = fuse_into_conv,
                   .computes = true});
  rules.push_back({.name = "fuse-conv/same-pad",
                   .summary = "Replace a Pad that is computed from the image's size by the Conv's auto_pad",
                   .phase = Phase::Fuse,
                   .patterns = {"Conv(pad:Pad(x, pads, ...), w, ...)"},
                   .rewrite = fuse_computed_pads,
                   .computes = true});
  rules.push_back({.name = "fuse-conv/pad-pool",
                   .summary = "Fold a Pad into the AveragePool, LpPool or MaxPool after it",
                   .phase = Phase::Fuse,
                   .patterns = {ir::operators_with(ir::Trait::Pool) + "(pad:&Pad(x, ...))"},
                   .rewrite = fuse_into_pool,
                   .computes = true});
}

}  // namespace onnxvet::passes::fuse_conv
