#include <numeric>

#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

void transpose_axes(const Call& call) {
  Dims reversed = counting(0, call.input(0).rank());
  std::ranges::reverse(reversed);
  call.give(transpose(call.input(0), call.ints_or("perm", reversed)));
}

struct Run {
  int64_t start;
  int64_t length;
};

Run clamp_slice(int64_t start, int64_t end, int64_t step, int64_t size) {
  require(step != 0, "a step is 0");
  if (size == 0) return {0, 0};
  // ONNX Runtime reads the largest integer as "to the end", in either direction.
  if (step < 0 && (end == INT64_MAX || end == INT32_MAX)) end = INT64_MIN;
  if (start < 0) start += size;
  if (end < 0) end += size;
  start = std::clamp<int64_t>(start, 0, step > 0 ? size : size - 1);
  end = step > 0 ? std::clamp<int64_t>(end, 0, size) : std::clamp<int64_t>(end, -1, size - 1);
  const int64_t distance = step > 0 ? end - start : start - end;
  return {start, distance > 0 ? 1 + std::abs((distance - 1) / step) : 0};
}

void slice_axes(const Call& call) {
  const Tensor& x = call.input(0);
  const Dims starts = call.ints_from("starts", 1);
  const Dims ends = call.ints_from("ends", 2);
  Dims axes = call.ints_from("axes", 3);
  if (axes.empty()) axes = counting(0, std::ssize(starts));
  const Dims steps = call.has(4) ? call.input(4).ints() : Dims(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "starts, ends, axes and steps differ in length");
  Dims dims = x.dims();
  Dims strides = packed_strides(dims);
  int64_t offset = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = resolve_axis(axes[i], x.rank());
    const Run run = clamp_slice(starts[i], ends[i], steps[i], dims[axis]);
    dims[axis] = run.length;
    offset += run.start * strides[axis];
    if (run.length > 1) strides[axis] *= steps[i];
  }
  call.give(strided(x, dims, strides, offset));
}

void split(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = call.int_or("axis", 0);
  const auto parts = static_cast<int64_t>(call.output_count());
  require(parts > 0, "there is no output");
  Dims sizes = call.ints_from("split", 1);
  if (sizes.empty()) {
    sizes.assign(parts, (x.dim(axis) + parts - 1) / parts);
    sizes.back() = x.dim(axis) - (sizes[0] * (parts - 1));
  }
  require(std::ssize(sizes) == parts && std::reduce(sizes.begin(), sizes.end()) == x.dim(axis),
          "the sizes do not fit the axis or the outputs");
  int64_t start = 0;
  for (size_t i = 0; i < sizes.size(); start += sizes[i++]) {
    if (call.wants(i)) call.give(i, slice(x, axis, start, sizes[i]));
  }
}

void expand_to(const Call& call) {
  call.give(expand(call.input(0), broadcast_dims(call.input(0).dims(), call.input(1).ints())));
}

void tile(const Call& call) {
  support_only(call.opset() >= 6, "the inputs of opset 1");
  const Tensor& x = call.input(0);
  const Dims repeats = call.input(1).ints();
  require(std::ssize(repeats) == x.rank(), "repeats must have one number for each axis");
  const Dims packed = packed_strides(x.dims());
  Dims copies;
  Dims strides;
  Dims dims;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    copies.insert(copies.end(), {repeats[axis], x.dim(axis)});
    strides.insert(strides.end(), {0, packed[axis]});
    dims.push_back(product({repeats[axis], x.dim(axis)}));
  }
  call.give(strided(x, copies, strides).reshaped(dims));
}

// Where a position outside [0, size) reads from.
int64_t pad_source(std::string_view mode, int64_t position, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = ((position % period) + period) % period;
  return phase < size ? phase : period - phase;
}

Tensor pad_by_copying(const Tensor& x, int64_t axis, int64_t before, int64_t length, std::string_view mode) {
  require(mode == "edge" || mode == "reflect" || mode == "wrap", "the mode is unknown");
  if (length == x.dim(axis)) return x;
  require(x.dim(axis) > 0, "an empty axis has nothing to copy");
  Dims sources = counting(-before, length - before);
  for (int64_t& source : sources) source = pad_source(mode, source, x.dim(axis));
  return gather(x, Tensor::list(sources), axis);
}

void pad(const Call& call) {
  Tensor x = call.input(0);
  const Dims pads = call.ints_from(call.opset() < 2 ? "paddings" : "pads", 1);
  const Dims axes = call.has(3) ? resolve_axes(call.input(3).ints(), x.rank()) : counting(0, x.rank());
  require(pads.size() == 2 * axes.size(), "pads must have two numbers for each axis");
  Dims dims = x.dims();
  Dims corner(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const int64_t size = x.dim(axis);
    const int64_t before = pads[i];
    const int64_t after = pads[axes.size() + i];
    dims[axis] = size + before + after;
    corner[axis] = std::max<int64_t>(before, 0);
    const int64_t first = std::clamp<int64_t>(-before, 0, size);
    x = slice(x, axis, first, std::clamp<int64_t>(size + after, first, size) - first);
  }
  if (product(dims) == 0) return call.give(Tensor(x.dtype(), dims, x.place()));
  const std::string mode = call.string_or("mode", "constant");
  if (mode == "constant") {
    const bool given = call.has(2) && call.input(2).count() > 0;
    return call.give(
        embed(x, dims, corner, given ? call.input(2) : Tensor::real(call.float_or("value", 0), x.dtype())));
  }
  for (const int64_t axis : axes) x = pad_by_copying(x, axis, corner[axis], dims[axis], mode);
  call.give(x);
}

int64_t block_size(const Call& call) {
  const int64_t block = call.int_or("blocksize", 0);
  require(call.input(0).rank() == 4 && block > 0 && block < INT32_MAX, "it needs 4 axes and a positive block size");
  return block;
}

void depth_to_space(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t b = block_size(call);
  const int64_t c = x.dim(1) / (b * b);
  const Tensor moved = call.string_or("mode", "DCR") == "DCR"
                           ? transpose(x.reshaped({x.dim(0), b, b, c, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2})
                           : transpose(x.reshaped({x.dim(0), c, b, b, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3});
  call.give(moved.reshaped({x.dim(0), c, x.dim(2) * b, x.dim(3) * b}));
}

void space_to_depth(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t b = block_size(call);
  const int64_t height = x.dim(2) / b;
  const int64_t width = x.dim(3) / b;
  const Dims order = call.string_or("mode", "DCR") == "DCR" ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
  const Tensor moved = transpose(x.reshaped({x.dim(0), x.dim(1), height, b, width, b}), order);
  call.give(moved.reshaped({x.dim(0), x.dim(1) * b * b, height, width}));
}

}  // namespace

Operators layout_operators() {
  return {
      {"Concat", [](const Call& call) { call.give(concat(call.inputs(), call.int_or("axis", 1))); }},
      {"DepthToSpace", depth_to_space},
      {"Expand", expand_to},
      {"Pad", pad},
      {"Slice", slice_axes},
      {"SpaceToDepth", space_to_depth},
      {"Split", split},
      {"Tile", tile, "before opset 6"},
      {"Transpose", transpose_axes},
  };
}

}  // namespace onnxvet::cuda
