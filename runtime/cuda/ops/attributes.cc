#include "runtime/cuda/ops/attributes.h"

namespace onnxvet::cuda {
namespace {

bool all_within(const Dims& numbers, int64_t lowest) {
  return std::ranges::all_of(numbers, [&](int64_t number) { return number >= lowest && number <= INT32_MAX; });
}

bool has_dynamic_pads(const Call& call) { return call.op() == "ConvTransposeWithDynamicPads"; }

Dims per_axis(const Call& call, std::string_view name, size_t count, int64_t lowest) {
  Dims numbers = name == "pads" && has_dynamic_pads(call) ? call.ints_from(name, 2) : call.ints_or(name);
  if (numbers.empty()) numbers.assign(count, lowest);
  require(numbers.size() == count && all_within(numbers, lowest), "strides, dilations or pads do not fit the input");
  return numbers;
}

// Everything but the output's size, and the pads that `auto_pad` asks for.
Window stated_window(const Call& call, const Dims& x, Dims kernel) {
  const size_t axes = kernel.size();
  require(axes > 0 && x.size() == axes + 2 && all_within(kernel, 1), "the kernel does not fit the input");
  const Dims pads = call.string_or("auto_pad", "") == "VALID" ? Dims(2 * axes, 0) : per_axis(call, "pads", 2 * axes, 0);
  return {.input = part(x, 2),
          .output = Dims(axes),
          .kernel = std::move(kernel),
          .strides = per_axis(call, "strides", axes, 1),
          .dilations = per_axis(call, "dilations", axes, 1),
          .pads_begin = part(pads, 0, axes),
          .pads_end = part(pads, axes)};
}

int64_t reach(const Window& w, size_t axis) { return ((w.kernel[axis] - 1) * w.dilations[axis]) + 1; }

void share_pad(Window& w, size_t axis, int64_t total, bool extra_at_end) {
  w.pads_begin[axis] = (extra_at_end ? total : total + 1) / 2;
  w.pads_end[axis] = total - w.pads_begin[axis];
}

Window sliding_window(const Call& call, const Dims& x, Dims kernel) {
  Window w = stated_window(call, x, std::move(kernel));
  const std::string auto_pad = call.string_or("auto_pad", "");
  for (size_t axis = 0; axis < w.input.size(); ++axis) {
    const int64_t stride = w.strides[axis];
    int64_t& output = w.output[axis];
    if (auto_pad.starts_with("SAME")) {
      output = (w.input[axis] + stride - 1) / stride;
      share_pad(w, axis, ((output - 1) * stride) + reach(w, axis) - w.input[axis], auto_pad == "SAME_UPPER");
      continue;
    }
    const int64_t room = w.pads_begin[axis] + w.input[axis] + w.pads_end[axis] - reach(w, axis);
    output = (room / stride) + 1;
    if (call.flag("ceil_mode")) {
      if (room > 0 && room % stride != 0) ++output;
      if ((output - 1) * stride >= w.pads_begin[axis] + w.input[axis]) --output;
    }
    require(output >= 0, "the kernel is larger than the padded input");
  }
  return w;
}

}  // namespace

Convolution read_convolution(const Call& call, const Dims& x, const Dims& w) {
  Convolution how{.window = sliding_window(call, x, part(w, 2)), .groups = call.int_or("group", 1)};
  require(how.groups > 0 && x[1] == product({w[1], how.groups}) && w[0] % how.groups == 0,
          "the weights do not fit the channels and groups");
  how.tf32 = call.tf32();
  return how;
}

Convolution read_transposed_convolution(const Call& call) {
  const Tensor& x = call.input(0);
  Window w = stated_window(call, x.dims(), part(call.input(1).dims(), 2));
  const int64_t groups = call.int_or("group", 1);
  require(groups > 0 && x.dim(1) == call.input(1).dim(0) && x.dim(1) % groups == 0,
          "the weights do not fit the channels and groups");
  const size_t axes = w.input.size();
  const Dims extra = per_axis(call, "output_padding", axes, 0);
  Dims wanted = call.ints_or("output_shape");
  require(wanted.empty() || wanted.size() >= axes, "output_shape does not fit the input");
  wanted = part(wanted, wanted.size() - std::min(axes, wanted.size()));
  const std::string auto_pad = call.string_or("auto_pad", "");
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t unpadded = ((w.input[axis] - 1) * w.strides[axis]) + reach(w, axis) + extra[axis];
    if (!wanted.empty() || auto_pad.starts_with("SAME")) {
      const int64_t size = wanted.empty() ? w.input[axis] * w.strides[axis] : wanted[axis];
      share_pad(w, axis, std::max<int64_t>(unpadded - size, 0), auto_pad == "SAME_UPPER");
    }
    w.output[axis] = wanted.empty() ? unpadded - w.pads_begin[axis] - w.pads_end[axis] : wanted[axis];
  }
  return {.window = std::move(w), .groups = groups, .transposed = true, .tf32 = call.tf32()};
}

Tensor transposed_bias(const Call& call) { return call.optional(has_dynamic_pads(call) ? 3 : 2); }

Window read_pool(const Call& call) {
  const Tensor& x = call.input(0);
  return sliding_window(call, x.dims(),
                        call.op().starts_with("Global") ? part(x.dims(), 2) : call.ints_or("kernel_shape"));
}

Window without_negative_pads(Window window) {
  support_only(all_within(window.pads_begin, 0) || product(window.output) == 0, "SAME pads that come out negative");
  for (int64_t& pad : window.pads_end) pad = std::max<int64_t>(pad, 0);
  return window;
}

Dims read_reduced_axes(const Call& call) {
  const int64_t rank = call.input(0).rank();
  if (call.op().starts_with("Arg")) return {resolve_axis(call.int_or("axis", 0), rank)};
  Dims axes = resolve_axes(call.ints_from("axes", 1), rank);
  std::ranges::sort(axes);
  return axes.empty() && !call.flag("noop_with_empty_axes") ? counting(0, rank) : axes;
}

}  // namespace onnxvet::cuda
