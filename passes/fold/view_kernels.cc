// Operators that give their input another shape or order, or a regular part of it.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "passes/common/tensor_layout.h"
#include "passes/fold/kernel.h"

namespace onnxvet::passes::fold {
namespace {

using ir::DType;
using ir::Ints;
using ir::Tensor;

Outputs with_dims(const Tensor& data, const Ints& dims) {
  if (ir::element_count(dims) != data.count()) return {};
  return {data.reshaped(dims)};
}

Outputs identity(Call& call) { return {call.data()}; }

Outputs shape(Call& call) {
  const Ints& dims = call.data().dims();
  const ir::SliceAxis range{0, call.node().int_or("start", 0), call.node().int_or("end", INT64_MAX)};
  const ir::Positions axes = ir::positions_of(range, std::ssize(dims));
  return {Tensor::list(Ints(dims.begin() + axes.start, dims.begin() + axes.start + axes.count))};
}

Outputs size(Call& call) { return {Tensor::list({call.data().count()}).reshaped({})}; }

Outputs reshape(Call& call) {
  auto dims = call.ints(1);
  if (!dims) return {};
  const Tensor& data = call.data();
  if (call.node().int_or("allowzero", 0) == 0) {
    for (size_t i = 0; i < dims->size(); ++i) {
      if ((*dims)[i] != 0) continue;
      if (i >= data.dims().size()) return {};
      (*dims)[i] = data.dims()[i];
    }
  }
  if (const auto open = std::find(dims->begin(), dims->end(), -1); open != dims->end()) {
    *open = 1;
    const int64_t others = ir::element_count(*dims).value_or(0);
    if (others == 0) return {};
    *open = data.count() / others;
  }
  return with_dims(data, *dims);
}

Outputs flatten(Call& call) {
  const std::span<const int64_t> dims = call.data().dims();
  int64_t axis = call.node().int_or("axis", 1);
  if (axis < 0) axis += std::ssize(dims);
  if (axis < 0 || axis > std::ssize(dims)) return {};
  return with_dims(call.data(), {ir::element_count(dims.first(axis)).value_or(-1),
                                 ir::element_count(dims.subspan(axis)).value_or(-1)});
}

Outputs squeeze(Call& call) {
  const auto axes = ir::read_unit_axes(call.node());
  if (!axes) return {};
  Ints dims;
  for (int64_t axis = 0; axis < call.data().rank(); ++axis) {
    const int64_t size = call.data().dims()[axis];
    if (!ir::contains(*axes, axis)) {
      dims.push_back(size);
    } else if (size != 1) {
      return {};
    }
  }
  return with_dims(call.data(), dims);
}

Outputs unsqueeze(Call& call) {
  const auto axes = ir::read_unit_axes(call.node());
  if (!axes) return {};
  Ints dims = call.data().dims();
  for (const int64_t axis : *axes) dims.insert(dims.begin() + axis, 1);
  return with_dims(call.data(), dims);
}

Outputs permute(Call& call) {
  const auto perm = ir::read_perm(call.node());
  if (!perm || !call.has_room(call.data().dtype(), call.data().dims())) return {};
  return {transpose(call.data(), *perm)};
}

Outputs slice(Call& call) {
  const auto slices = ir::read_slice(call.node());
  if (!slices) return {};
  Ints dims = call.data().dims();
  Ints strides = strides_of(dims);
  int64_t offset = 0;
  for (const ir::SliceAxis& range : *slices) {
    const ir::Positions positions = ir::positions_of(range, dims[range.axis]);
    dims[range.axis] = positions.count;
    if (call.data().count() == 0) continue;
    offset += positions.start * strides[range.axis];
    strides[range.axis] *= positions.step;
  }
  if (!call.has_room(call.data().dtype(), dims)) return {};
  return {strided_copy(call.data(), dims, strides, offset)};
}

Outputs split(Call& call) {
  const auto axis = ir::read_axis(call.node(), 0);
  const auto sizes = ir::read_split_sizes(call.node());
  if (!axis || !sizes || !call.has_room(call.data().dtype(), call.data().dims())) return {};
  Outputs parts;
  int64_t start = 0;
  for (const int64_t size : *sizes) {
    parts.push_back(narrow(call.data(), *axis, start, size));
    start += size;
  }
  return parts;
}

Outputs join(Call& call) {
  const auto axis = ir::read_axis(call.node(), 1);
  if (!axis) return {};
  std::vector<Tensor> parts;
  Ints dims = call.data().dims();
  int64_t total = 0;
  for (size_t i = 0; i < call.node().inputs().size(); ++i) {
    const Tensor* part = call.input(i);
    if (!part || part->dtype() != call.data().dtype() || part->rank() != call.data().rank()) return {};
    dims[*axis] = part->dims()[*axis];
    if (part->dims() != dims || __builtin_add_overflow(total, dims[*axis], &total)) return {};
    parts.push_back(*part);
  }
  dims[*axis] = total;
  if (!call.has_room(call.data().dtype(), dims)) return {};
  return {concat(parts, *axis)};
}

Outputs expand(Call& call) {
  const auto target = call.ints(1);
  const auto dims = target ? broadcast_dims(call.data().dims(), *target) : std::nullopt;
  if (!dims || !call.has_room(call.data().dtype(), *dims)) return {};
  return {broadcast_to(call.data(), *dims)};
}

Outputs tile(Call& call) {
  const Tensor& data = call.data();
  const auto repeats = call.ints(1);
  if (!repeats || std::ssize(*repeats) != data.rank() || call.input(2)) return {};
  Ints spread;    // the input, with an axis of 1 in front of each axis
  Ints repeated;  // with the repeats in their place
  Ints dims(data.rank());
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    spread.insert(spread.end(), {1, data.dims()[axis]});
    repeated.insert(repeated.end(), {(*repeats)[axis], data.dims()[axis]});
    if (__builtin_mul_overflow((*repeats)[axis], data.dims()[axis], &dims[axis])) return {};
  }
  if (!call.has_room(data.dtype(), repeated)) return {};
  return with_dims(broadcast_to(data.reshaped(spread), repeated), dims);
}

Outputs constant_of_shape(Call& call) {
  const auto dims = call.ints(0);
  const auto* given = call.node().attribute<Tensor>("value");
  const Tensor value = given ? *given : Tensor::scalar(DType::Float32, 0);
  if (!dims || value.count() != 1 || !is_movable(value.dtype()) || !call.has_room(value.dtype(), *dims)) return {};
  return {broadcast_to(value.reshaped({}), *dims)};
}

}  // namespace

void add_view_kernels(Kernels& kernels) {
  kernels.insert({{"Identity", identity},
                  {"Shape", shape},
                  {"Size", size},
                  {"Reshape", reshape},
                  {"Flatten", flatten},
                  {"Squeeze", squeeze},
                  {"Unsqueeze", unsqueeze},
                  {"Transpose", permute},
                  {"Slice", slice},
                  {"Split", split},
                  {"Concat", join},
                  {"Expand", expand},
                  {"Tile", tile},
                  {"ConstantOfShape", constant_of_shape}});
}

}  // namespace onnxvet::passes::fold
