#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/order.h"

namespace onnxvet::cuda {
namespace {

void copy(const Tensor& to, const Indexer& to_index, const Tensor& from, const Indexer& from_index, int64_t count) {
  const Place place = to.place();
  const int size = ir::size_of(to.dtype());
  void* target = to.address(place);
  const void* source = from.address(place);
  for_each(place, count, [=] ONNXVET_ANYWHERE(int64_t i) { move(size, target, to_index(i), source, from_index(i)); });
}

Indexer in_order(const Tensor& x) { return {{x.count()}, {1}}; }

// Up to kMaxParts neighbouring parts of a concatenation, each seen as rows.
struct Concatenation {
  static constexpr int kMaxParts = 32;

  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [row, column] = split(position, starts[parts]);
    int part = 0;
    while (column >= starts[part + 1]) ++part;
    const int64_t width = starts[part + 1] - starts[part];
    move(size, result, (row * result_width) + first_column + column, sources[part],
         (row * width) + column - starts[part]);
  }

  void* result;
  int64_t result_width;
  int size;
  int parts = 0;
  int64_t first_column = 0;
  const void* sources[kMaxParts] = {};
  int64_t starts[kMaxParts + 1] = {};
};

Tensor allocate_concatenation(const std::vector<Tensor>& parts, int64_t axis) {
  // As in ONNX Runtime, an empty part need not fit the others.
  const auto filled = std::find_if(parts.begin(), parts.end(), [](const Tensor& x) { return x.count() > 0; });
  const Tensor& model = filled == parts.end() ? parts[0] : *filled;
  Dims dims = model.dims();
  int64_t length = 0;
  Place place = Place::Host;
  for (const Tensor& x : parts) {
    require(x.dtype() == model.dtype() && x.rank() == model.rank(), "the inputs differ in type or rank");
    dims[axis] = x.dim(axis);
    require(x.dims() == dims || x.count() == 0, "the inputs differ in more than one axis");
    if (x.dims() == dims) length += x.dim(axis);
    place = std::max(place, x.place());
  }
  dims[axis] = length;
  return {model.dtype(), dims, place};
}

// Counts a negative index from the back. One that is out of range is reported, and becomes 0.
ONNXVET_ANYWHERE int64_t resolve_index(int64_t index, int64_t size, const Fault& fault) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  report(fault);
  return 0;
}

template <class T>
struct CombineRows {
  // The first of the updates to a row applies them all, so the result does not depend on thread order.
  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [first, column] = split(position, width);
    const int64_t row = rows[order[first]];
    if (first > 0 && rows[order[first - 1]] == row) return;
    T value = load<T>(result, (row * width) + column);
    for (int64_t next = first; next < count && rows[order[next]] == row; ++next) {
      const T update = load<T>(updates, (order[next] * width) + column);
      value = op == Op::Add   ? value + update
              : op == Op::Mul ? value * update
              : op == Op::Max ? larger(value, update)
                              : smaller(value, update);
    }
    store(result, (row * width) + column, value);
  }

  View result;
  View updates;
  const int64_t* rows;
  const int64_t* order;
  int64_t count;
  int64_t width;
  Op op;
};

}  // namespace

Tensor strided(const Tensor& x, const Dims& dims, const Dims& strides, int64_t offset) {
  const Indexer index(dims, strides, offset);
  const bool same_order = index.last == 0 && (index.strides[0] == 1 || x.count() <= 1);
  if (same_order && product(dims) == x.count()) return x.reshaped(dims);
  Tensor result(x.dtype(), dims, x.place());
  copy(result, in_order(result), x, index, result.count());
  return result;
}

Tensor concat(const std::vector<Tensor>& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  axis = resolve_axis(axis, parts[0].rank());
  if (parts.size() == 1) return parts[0];
  Tensor result = allocate_concatenation(parts, axis);
  if (result.count() == 0) return result;
  const Place place = result.place();
  const int64_t rows = product(result.dims(), 0, axis);
  Concatenation kernel{result.address(place), result.count() / rows, ir::size_of(result.dtype())};
  for (const Tensor& x : parts) {
    kernel.sources[kernel.parts] = x.address(place);
    const int64_t width = kernel.starts[kernel.parts] + (x.count() / rows);
    kernel.starts[++kernel.parts] = width;
    if (kernel.parts < Concatenation::kMaxParts && &x != &parts.back()) continue;
    for_each(place, rows * width, kernel);
    kernel.first_column += width;
    kernel.parts = 0;
  }
  return result;
}

Tensor embed(const Tensor& x, const Dims& dims, const Dims& corner, const Tensor& value) {
  if (dims == x.dims()) return x;
  require(value.dtype() == x.dtype() && value.count() == 1, "the padding value must be a scalar of the input's type");
  const Dims strides = packed_strides(dims);
  int64_t offset = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) offset += corner[axis] * strides[axis];
  Tensor result(x.dtype(), dims, place_of(x, value));
  copy(result, in_order(result), value, Indexer(), result.count());
  copy(result, Indexer(x.dims(), strides, offset), x, in_order(x), x.count());
  return result;
}

Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  require(condition.dtype() == DType::Bool && a.dtype() == b.dtype(), "the inputs' types do not fit");
  const Dims dims = broadcast_dims(condition.dims(), broadcast_dims(a.dims(), b.dims()));
  Tensor result(a.dtype(), dims, place_of(condition, a, b));
  const Place place = result.place();
  const int size = ir::size_of(a.dtype());
  void* target = result.address(place);
  const auto* chosen = condition.data<uint8_t>(place);
  const void* from_a = a.address(place);
  const void* from_b = b.address(place);
  const Indexer chosen_index = Indexer::broadcasting(condition.dims(), dims);
  const Indexer a_index = Indexer::broadcasting(a.dims(), dims);
  const Indexer b_index = Indexer::broadcasting(b.dims(), dims);
  for_each(place, result.count(), [=] ONNXVET_ANYWHERE(int64_t i) {
    const bool first = chosen[chosen_index(i)] != 0;
    move(size, target, i, first ? from_a : from_b, first ? a_index(i) : b_index(i));
  });
  return result;
}

Tensor iota(const Dims& dims) {
  Tensor result(DType::Int64, dims, Place::Host);
  auto* numbers = result.data<int64_t>(result.place());
  for_each(result.place(), result.count(), [=] ONNXVET_ANYWHERE(int64_t i) { numbers[i] = i; });
  return result;
}

Tensor reinterpret(const Tensor& x, DType dtype) {
  Tensor result(dtype, x.dims(), x.place());
  require(result.bytes() == x.bytes(), "the types differ in size");
  copy(result, in_order(x), x, in_order(x), x.count());
  return result;
}

Tensor gather(const Tensor& x, const Tensor& indices, int64_t axis) {
  axis = resolve_axis(axis, x.rank());
  const Dims dims = joined(joined(part(x.dims(), 0, axis), indices.dims()), part(x.dims(), axis + 1));
  Tensor result(x.dtype(), dims, place_of(x, indices));
  require(result.count() == 0 || x.count() > 0, "an index is out of range");
  const Place place = result.place();
  const int size = ir::size_of(x.dtype());
  const int64_t length = x.dim(axis);
  const int64_t inner = product(x.dims(), axis + 1);
  const int64_t picks = indices.count();
  void* target = result.address(place);
  const void* source = x.address(place);
  const View index = indices.view(place);
  const Fault fault = device::fault();
  for_each(place, result.count(), [=] ONNXVET_ANYWHERE(int64_t i) {
    const auto [row, column] = split(i, inner);
    const auto [outer, pick] = split(row, picks);
    const int64_t chosen = resolve_index(load<int64_t>(index, pick), length, fault);
    move(size, target, i, source, (((outer * length) + chosen) * inner) + column);
  });
  return result;
}

Tensor element_positions(const Dims& dims, const Tensor& indices, int64_t axis) {
  require(indices.dims().size() == dims.size(), "the indices' rank differs from the input's");
  axis = resolve_axis(axis, indices.rank());
  require(indices.count() == 0 || dims[axis] > 0, "an index is out of range");
  for (int64_t other = 0; other < indices.rank(); ++other) {
    require(other == axis || indices.dim(other) <= dims[other], "the indices are larger than the input");
  }
  Dims strides = packed_strides(dims);
  const int64_t stride = strides[axis];
  const int64_t length = dims[axis];
  strides[axis] = 0;
  const Indexer base(indices.dims(), strides);
  Tensor result(DType::Int64, indices.dims(), indices.place());
  auto* positions = result.data<int64_t>(result.place());
  const View index = indices.view(result.place());
  const Fault fault = device::fault();
  for_each(result.place(), result.count(), [=] ONNXVET_ANYWHERE(int64_t i) {
    positions[i] = base(i) + (resolve_index(load<int64_t>(index, i), length, fault) * stride);
  });
  return result;
}

Tensor tuple_positions(const Dims& dims, const Tensor& indices, int64_t batch_axes) {
  const int64_t depth = indices.dim(-1);
  require(batch_axes >= 0 && batch_axes < indices.rank() && batch_axes + depth <= static_cast<int64_t>(dims.size()),
          "the index tuples do not fit the input");
  const Tensor sizes = Tensor::list(part(dims, batch_axes, batch_axes + depth));
  Tensor result(DType::Int64, part(indices.dims(), 0, indices.rank() - 1), place_of(indices, sizes));
  require(result.count() == 0 || product(dims, 0, batch_axes + depth) > 0, "an index is out of range");
  const Indexer batch =
      Indexer::broadcasting(joined(part(dims, 0, batch_axes), Dims(result.rank() - batch_axes, 1)), result.dims());
  const Place place = result.place();
  auto* positions = result.data<int64_t>(place);
  const auto* size = sizes.data<int64_t>(place);
  const View index = indices.view(place);
  const Fault fault = device::fault();
  for_each(place, result.count(), [=] ONNXVET_ANYWHERE(int64_t i) {
    int64_t position = batch(i);
#pragma unroll 1
    for (int64_t axis = 0; axis < depth; ++axis) {
      position = (position * size[axis]) + resolve_index(load<int64_t>(index, (i * depth) + axis), size[axis], fault);
    }
    positions[i] = position;
  });
  return result;
}

// Sorting the positions, stably, brings the updates to one row together in their given order. One thread then decides
// each element, so no atomic operation is needed and every run gives the same result.
Tensor scatter(const Tensor& x, const Tensor& positions, const Tensor& updates, Op combine) {
  require(updates.dtype() == x.dtype(), "the updates' type differs from the input's");
  if (updates.count() == 0) return x;
  Tensor result(x.dtype(), x.dims(), place_of(x, positions, updates));
  copy(result, in_order(x), x, in_order(x), x.count());
  const Place place = result.place();
  const int64_t width = updates.count() / positions.count();
  const auto* rows = positions.data<int64_t>(place);
  const View to = result.view(place);
  const View from = updates.view(place);
  const Tensor order = argsort(positions.reshaped({positions.count()}), Direction::Ascending);
  const auto* sorted = order.data<int64_t>(place);
  const int64_t count = order.count();
  if (combine == Op::Identity) {
    const int size = ir::size_of(x.dtype());
    // As on the CPU, the last of the updates to a row stands.
    for_each(place, updates.count(), [=] ONNXVET_ANYWHERE(int64_t i) {
      const auto [rank, column] = split(i, width);
      const int64_t update = sorted[rank];
      if (rank + 1 < count && rows[sorted[rank + 1]] == rows[update]) return;
      move(size, to.data, (rows[update] * width) + column, from.data, (update * width) + column);
    });
    return result;
  }
  support_only(x.dtype() != DType::UInt64, "a reduction of uint64");
  with_compute_type(x.dtype(), [&](auto zero) {
    for_each(place, updates.count(), CombineRows<decltype(zero)>{to, from, rows, sorted, count, width, combine});
  });
  return result;
}

}  // namespace onnxvet::cuda
