// Parallel branches that are summed, as in RepVGG and MobileOne, are one convolution: the smaller window, or the input
// itself, goes into the larger one.
#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/window.h"
#include "passes/common/affine.h"
#include "passes/common/guards.h"
#include "passes/common/weights.h"
#include "passes/fuse_conv/rules.h"

namespace onnxvet::passes::fuse_conv {
namespace {

using ir::Ints;
using ir::Tensor;

// The weight is rebuilt as doubles.
constexpr int64_t kLargestWeight = 1 << 23;

// A convolution with constant parameters, or what is equal to one.
struct Branch {
  const Value* input;
  int64_t groups;
  Ints dims;  // of the weight
  ir::Window window;
  const Tensor* weight;        // null for a scale of each channel
  std::vector<double> scales;  // in that case
  std::vector<double> bias;

  int64_t taps() const { return ir::element_count(Ints(dims.begin() + 2, dims.end())).value_or(0); }
  // By how much the padded axis is longer than the window needs.
  int64_t slack(size_t axis) const {
    return window.pad_before(axis) + window.pad_after(axis) - (window.extent(axis) - 1);
  }
};

Checked<Branch> read_conv(const Node& conv, const Context& context) {
  const Tensor* weight = conv.constant_input(ir::Conv::kWeight);
  if (reads_dequantized(conv)) return Unfit{kQuantized};
  if (!weight || weight->rank() < 3 || weight->count() == 0 || weight->count() > kLargestWeight || !conv.input(0)) {
    return Unfit{"a weight is not constant, or too large"};
  }
  if (weight->dtype() != ir::DType::Float32) return Unfit{"only float32 has the digits for the sum of the weights"};
  if (too_costly_to_copy(*conv.input(ir::Conv::kWeight), context)) return Unfit{kSharedWeight};
  const auto bias = channel_parameter(conv.input(ir::Conv::kBias), {weight->dims()[0]});
  if (!bias) return bias.unfit();
  const auto axes = static_cast<size_t>(weight->rank() - 2);
  const Branch branch{.input = conv.input(0),
                      .groups = conv.int_or("group", 1),
                      .dims = weight->dims(),
                      .window = ir::read_window(conv, axes),
                      .weight = weight,
                      .scales = {},
                      .bias = *bias};
  const ir::Window& window = branch.window;
  if (window.auto_pad != ir::AutoPad::NotSet || !window.is_well_formed() ||
      window.kernel != Ints(branch.dims.begin() + 2, branch.dims.end()) || branch.groups < 1 ||
      branch.dims[0] % branch.groups != 0) {
    return Unfit{"a Conv pads by auto_pad, or is malformed"};
  }
  return branch;
}

// The input of `host`, as it is or behind a BatchNormalization.
Checked<Branch> read_shortcut(const Value& value, const Branch& host, int64_t opset) {
  const int64_t channels = host.dims[0];
  const auto count = static_cast<size_t>(channels);
  if (host.dims[1] * host.groups != channels) return Unfit{"the Conv changes the number of channels"};
  // A GPU may run a dense Conv in TF32, which would round the residual stream to 10 bits.
  if (&value == host.input && (host.groups == 1 || host.dims[1] > 1))
    return Unfit{"only a depthwise Conv takes its residual in"};
  Affine affine{std::vector<double>(count, 1), std::vector<double>(count)};
  if (&value != host.input) {
    const Node* norm = value.produced_by("BatchNormalization");
    if (!norm) return Unfit{"the other branch is neither a Conv nor a BatchNormalization"};
    const auto read = read_affine(*norm, host.input, {std::ssize(host.dims), 1, {channels}}, opset);
    if (!read) return read.unfit();
    if (read->removes_large_offset()) return Unfit{kLargeOffset};
    affine = *read;
  }
  Ints dims(host.dims.size(), 1);
  std::copy_n(host.dims.begin(), 2, dims.begin());
  const size_t axes = host.window.axes;
  const Ints ones(axes, 1);
  const ir::Window point{.axes = axes, .kernel = ones, .strides = ones, .dilations = ones, .pads = Ints(2 * axes)};
  return Branch{host.input, host.groups, dims, point, nullptr, affine.scale, affine.shift};
}

// For each tap of `guest`, the tap of `host` that reads the same element.
// The guest's window lies within the host's, shifted by the difference of their pads. Taps are numbered row by row, so
// the list grows one axis at a time.
Checked<Ints> find_taps(const Branch& host, const Branch& guest) {
  if (guest.groups != host.groups || guest.dims[0] != host.dims[0] || guest.dims[1] != host.dims[1] ||
      guest.window.strides != host.window.strides) {
    return Unfit{"the branches differ in channels, groups or strides"};
  }
  Ints taps = {0};
  for (size_t axis = 0; axis < host.window.axes; ++axis) {
    const int64_t step = host.window.dilations[axis];
    const int64_t size = guest.dims[axis + 2];
    const int64_t offset = host.window.pad_before(axis) - guest.window.pad_before(axis);
    if (host.slack(axis) != guest.slack(axis) || (size > 1 && guest.window.dilations[axis] != step) || offset < 0 ||
        offset % step != 0 || (offset / step) + size > host.dims[axis + 2]) {
      return Unfit{"neither window lies within the other"};
    }
    Ints longer;
    for (const int64_t tap : taps) {
      for (int64_t i = 0; i < size; ++i) longer.push_back((tap * host.dims[axis + 2]) + (offset / step) + i);
    }
    taps = std::move(longer);
  }
  return taps;
}

// Conv(x, w) + Conv(x, v)  ->  Conv(x, w + v at its place within w)
// A shortcut counts as a Conv of one tap, from each channel to itself.
Rewrite fuse_branches(const Match& m) {
  const Node& conv = m.node("conv");
  const Value& other = *m.value("other");
  if (m.root().find_attribute("broadcast") || &other == conv.output()) return decline("it is no sum of two branches");
  const Node* source = &other != conv.input(0) ? other.producer() : nullptr;
  if (&other != conv.input(0) && (!source || source->input(0) != conv.input(0))) {
    return decline("the branches have different inputs");
  }
  if (source && !other.sole_user()) return decline("the other branch has more readers");
  const Node* sibling = source && source->is("Conv") ? source : nullptr;
  const auto host = read_conv(conv, m.context());
  if (!host) return host.declined();
  const auto guest = sibling ? read_conv(*sibling, m.context()) : read_shortcut(other, *host, m.opset());
  if (!guest) return guest.declined();
  const auto taps = find_taps(*host, *guest);
  if (!taps) return taps.declined();

  const bool subtracts = m.root().is("Sub");
  const double host_sign = subtracts && m.root().input(0) != conv.output() ? -1 : 1;
  const double guest_sign = subtracts ? -host_sign : 1;
  std::vector<double> weights = host->weight->doubles();
  for (double& weight : weights) weight *= host_sign;
  std::vector<double> bias;
  const int64_t columns = host->dims[1];
  const int64_t host_taps = host->taps();
  int64_t next = 0;
  for (int64_t row = 0; row < host->dims[0]; ++row) {
    bias.push_back((host_sign * host->bias[row]) + (guest_sign * guest->bias[row]));
    for (int64_t column = 0; column < columns; ++column) {
      const double scale = !guest->weight && column == row % columns ? guest->scales[row] : 0;
      for (const int64_t tap : *taps) {
        weights[(((row * columns) + column) * host_taps) + tap] +=
            guest_sign * (guest->weight ? guest->weight->at(next++) : scale);
      }
    }
  }
  const auto weight = finite_tensor(ir::DType::Float32, host->dims, weights);
  const auto terms = finite_tensor(ir::DType::Float32, {host->dims[0]}, bias);
  if (!weight || !terms) return (weight ? terms : weight).declined();
  Patch patch = m.patch();
  return patch.replace(m.root().output(),
                       patch.add_like(conv, {host->input, patch.constant(*weight), patch.constant(*terms)}).output());
}

}  // namespace

void add_branch_rules(Rules& rules) {
  rules.push_back({.name = "fuse-conv/branches",
                   .summary = "Fold a parallel Conv, BatchNormalization or shortcut into the Conv that it is added to",
                   .phase = Phase::Fuse,
                   .patterns = {"Add|Sub(conv:Conv(_, #w, ...), other)", "Sub(other, conv:Conv(_, #w, ...))"},
                   .rewrite = unless_rounded(fuse_branches),
                   .computes = true});
}

}  // namespace onnxvet::passes::fuse_conv
