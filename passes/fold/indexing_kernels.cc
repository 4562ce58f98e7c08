// Operators that pick each element of their output from somewhere in their inputs.
#include <algorithm>
#include <array>
#include <utility>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/row_walker.h"
#include "passes/common/tensor_layout.h"
#include "passes/fold/kernel.h"

namespace onnxvet::passes::fold {
namespace {

using ir::DType;
using ir::Ints;
using ir::Tensor;

Tensor flat(const Tensor& tensor) { return tensor.reshaped({tensor.count()}); }

// `positions` count through the elements of `first`, and go on through those of `second`.
Tensor pick(const Tensor& first, const Tensor& second, const Ints& positions, const Ints& dims) {
  return take(concat(std::array{flat(first), flat(second)}, 0), 0, positions).reshaped(dims);
}

// For each element of a tensor of `dims`, its index times `strides`.
Ints offsets_of(const Ints& dims, const Ints& strides) {
  Ints offsets;
  if (ir::contains(dims, 0)) return offsets;
  RowWalker walker(dims, strides, strides);
  do {
    for (int64_t i = 0; i < walker.row().size; ++i) offsets.push_back(walker.offset(0) + (i * walker.row().strides[0]));
  } while (walker.next());
  return offsets;
}

// Nothing if one is out of range.
std::optional<Ints> positions_in(std::optional<Ints> indices, int64_t size) {
  if (!indices) return std::nullopt;
  for (int64_t& index : *indices) {
    if (index < -size || index >= size) return std::nullopt;
    if (index < 0) index += size;
  }
  return indices;
}

Outputs gather(Call& call) {
  const Tensor& data = call.data();
  const auto axis = ir::read_axis(call.node(), 0);
  const auto positions = axis ? positions_in(call.ints(1), data.dims()[*axis]) : std::nullopt;
  if (!positions) return {};
  Ints dims = data.dims();
  dims.insert(dims.erase(dims.begin() + *axis), call.input(1)->dims().begin(), call.input(1)->dims().end());
  if (!call.has_room(data.dtype(), dims)) return {};
  return {take(data, *axis, *positions).reshaped(dims)};
}

Outputs gather_elements(Call& call) {
  const Tensor& data = call.data();
  const auto axis = ir::read_axis(call.node(), 0);
  const auto positions = axis ? positions_in(call.ints(1), data.dims()[*axis]) : std::nullopt;
  if (!positions || call.input(1)->rank() != data.rank()) return {};
  const Ints& dims = call.input(1)->dims();
  for (int64_t i = 0; i < data.rank(); ++i) {
    if (i != *axis && dims[i] > data.dims()[i]) return {};
  }
  if (!call.has_room(data.dtype(), dims)) return {};
  Ints strides = strides_of(data.dims());
  const int64_t stride = std::exchange(strides[*axis], 0);
  Ints offsets = offsets_of(dims, strides);
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += (*positions)[i] * stride;
  return {take(flat(data), 0, offsets).reshaped(dims)};
}

// What the indices of a GatherND or a ScatterND name, with the data seen as a matrix.
struct Rows {
  Tensor matrix;
  Ints named;
  Ints dims;  // of the named rows together
};

std::optional<Rows> rows_named_by(const Call& call) {
  const Tensor& data = call.data();
  const auto indices = call.ints(1);
  if (!indices || call.input(1)->rank() == 0 || data.count() == 0) return std::nullopt;
  Ints dims = call.input(1)->dims();
  const int64_t depth = dims.back();
  if (depth < 1 || depth > data.rank()) return std::nullopt;
  dims.insert(dims.erase(dims.end() - 1), data.dims().begin() + depth, data.dims().end());

  Ints named(indices->size() / depth);
  for (int64_t i = 0; i < std::ssize(*indices); ++i) {
    const int64_t size = data.dims()[i % depth];
    const auto position = ir::normalize_axis((*indices)[i], size);
    if (!position) return std::nullopt;
    named[i / depth] = (named[i / depth] * size) + *position;
  }
  const int64_t length = strides_of(data.dims())[depth - 1];
  return Rows{data.reshaped({data.count() / length, length}), named, dims};
}

Outputs gather_nd(Call& call) {
  const auto rows = call.node().int_or("batch_dims", 0) == 0 ? rows_named_by(call) : std::nullopt;
  if (!rows || !call.has_room(call.data().dtype(), rows->dims)) return {};
  return {take(rows->matrix, 0, rows->named).reshaped(rows->dims)};
}

Outputs scatter_nd(Call& call) {
  const Tensor& data = call.data();
  const Tensor* updates = call.input(ir::Scatter::kUpdates);
  const auto rows = call.node().string_or("reduction", "none") == "none" ? rows_named_by(call) : std::nullopt;
  if (!rows || !updates || updates->dims() != rows->dims || updates->dtype() != data.dtype()) return {};
  if (!call.has_room(data.dtype(), data.dims())) return {};
  const int64_t height = rows->matrix.dims()[0];
  Ints sources = ir::first_numbers(height);
  for (int64_t i = 0; i < std::ssize(rows->named); ++i) sources[rows->named[i]] = height + i;
  const Tensor new_rows = updates->reshaped({std::ssize(rows->named), rows->matrix.dims()[1]});
  return {take(concat(std::array{rows->matrix, new_rows}, 0), 0, sources).reshaped(data.dims())};
}

Outputs where(Call& call) {
  const Tensor* yes = call.input(ir::Where::kIfTrue);
  const Tensor* no = call.input(ir::Where::kIfFalse);
  if (!yes || !no || yes->dtype() != no->dtype() || call.data().dtype() != DType::Bool) return {};
  auto dims = broadcast_dims(yes->dims(), no->dims());
  if (dims) dims = broadcast_dims(*dims, call.data().dims());
  if (!dims || !call.has_room(yes->dtype(), *dims)) return {};
  const Tensor condition = broadcast_to(call.data(), *dims);
  Ints positions = offsets_of(*dims, broadcast_strides(yes->dims(), *dims));
  const Ints otherwise = offsets_of(*dims, broadcast_strides(no->dims(), *dims));
  for (int64_t i = 0; i < condition.count(); ++i) {
    if (condition.raw<uint8_t>(i) == 0) positions[i] = yes->count() + otherwise[i];
  }
  return {pick(*yes, *no, positions, *dims)};
}

Outputs trilu(Call& call) {
  const Tensor& data = call.data();
  const auto diagonal = call.input(1) ? call.ints(1) : Ints{0};
  if (data.rank() < 2 || !diagonal || diagonal->size() != 1 || !call.has_room(data.dtype(), data.dims())) return {};
  const bool upper = call.node().int_or("upper", 1) != 0;
  const int64_t rows = data.dims()[data.rank() - 2];
  const int64_t columns = data.dims().back();
  Ints positions = ir::first_numbers(data.count());
  for (int64_t& position : positions) {
    const int64_t distance = (position % columns) - (position / columns % rows);
    if (upper ? distance < diagonal->front() : distance > diagonal->front()) position = data.count();
  }
  return {pick(data, Tensor::scalar(data.dtype(), 0), positions, data.dims())};
}

Outputs pad(Call& call) {
  const auto padding = ir::read_pad(call.node());
  if (!padding || padding->mode != "constant" || !padding->value) return {};
  Tensor padded = call.data();
  const Tensor value = call.input(ir::Pad::kFill) ? call.input(ir::Pad::kFill)->reshaped({})
                                                  : Tensor::scalar(padded.dtype(), *padding->value);
  if (value.dtype() != padded.dtype()) return {};
  for (int64_t axis = 0; axis < padded.rank(); ++axis) {
    const int64_t before = padding->before[axis];
    const int64_t after = padding->after[axis];
    if (std::min(before, after) < 0 || std::max({before, after, padded.dims()[axis]}) > INT64_MAX / 3) return {};
    const auto with_size = [&](int64_t size) {
      Ints dims = padded.dims();
      dims[axis] = size;
      return dims;
    };
    if (!call.has_room(padded.dtype(), with_size(before + padded.dims()[axis] + after))) return {};
    if (before + after == 0) continue;
    padded =
        concat(std::array{broadcast_to(value, with_size(before)), padded, broadcast_to(value, with_size(after))}, axis);
  }
  return {padded};
}

Outputs non_zero(Call& call) {
  const Tensor& data = call.data();
  if (data.rank() == 0) return {};
  Ints found;
  for (int64_t i = 0; i < data.count(); ++i) {
    if (data.at(i) != 0) found.push_back(i);
  }
  const Ints dims = {data.rank(), std::ssize(found)};
  if (!call.has_room(DType::Int64, dims)) return {};
  const Ints strides = strides_of(data.dims());
  Ints coordinates;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    for (const int64_t position : found) coordinates.push_back(position / strides[axis] % data.dims()[axis]);
  }
  return {Tensor::list(coordinates).reshaped(dims)};
}

}  // namespace

void add_indexing_kernels(Kernels& kernels) {
  kernels.insert({{"Gather", gather},
                  {"GatherElements", gather_elements},
                  {"GatherND", gather_nd},
                  {"ScatterND", scatter_nd},
                  {"Where", where},
                  {"Trilu", trilu},
                  {"Pad", pad},
                  {"NonZero", non_zero}});
}

}  // namespace onnxvet::passes::fold
