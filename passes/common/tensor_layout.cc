#include "passes/common/tensor_layout.h"

#include <algorithm>
#include <cstring>

#include "passes/common/row_walker.h"

namespace onnxvet::passes {
namespace {

using ir::Ints;
using ir::Tensor;

int64_t product(const Ints& dims, size_t from, size_t to) {
  return ir::element_count(std::span(dims).subspan(from, to - from)).value_or(0);
}

// Square tiles keep both the reads and the writes in the cache.
template <int64_t kSize>
void copy_matrix(const std::byte* from, RowWalker::Axis rows, RowWalker::Axis columns, std::byte* to) {
  constexpr int64_t kTile = 32;
  for (int64_t top = 0; top < rows.size; top += kTile) {
    for (int64_t left = 0; left < columns.size; left += kTile) {
      const int64_t bottom = std::min(top + kTile, rows.size);
      const int64_t right = std::min(left + kTile, columns.size);
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) {
          std::memcpy(to + (((row * columns.size) + column) * kSize),
                      from + (((row * rows.strides[0]) + (column * columns.strides[0])) * kSize), kSize);
        }
      }
    }
  }
}

template <int64_t kSize>
void copy_rows(const std::byte* from, RowWalker walker, std::byte* to) {
  const RowWalker::Axis row = walker.row();
  if (row.strides[0] != 1 && walker.outer().size() == 1) return copy_matrix<kSize>(from, walker.outer()[0], row, to);
  do {
    const std::byte* start = from + (walker.offset(0) * kSize);
    if (row.strides[0] == 1) {
      std::memcpy(to, start, row.size * kSize);
    } else {
      for (int64_t i = 0; i < row.size; ++i) std::memcpy(to + (i * kSize), start + (i * row.strides[0] * kSize), kSize);
    }
    to += row.size * kSize;
  } while (walker.next());
}

}  // namespace

std::optional<Ints> broadcast_dims(const Ints& a, const Ints& b) {
  const Ints& shorter = a.size() < b.size() ? a : b;
  Ints dims = a.size() < b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = dims[dims.size() - shorter.size() + i];
    if (size != 1 && shorter[i] != 1 && size != shorter[i]) return std::nullopt;
    if (size == 1) size = shorter[i];
  }
  return dims;
}

Ints strides_of(const Ints& dims) {
  Ints strides(dims.size(), 1);
  // Unsigned, because the other sizes of an empty tensor may overflow.
  for (size_t i = dims.size(); i-- > 1;)
    strides[i - 1] = static_cast<int64_t>(static_cast<uint64_t>(strides[i]) * dims[i]);
  return strides;
}

Ints broadcast_strides(const Ints& dims, const Ints& target) {
  Ints strides = strides_of(dims);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), target.size() - dims.size(), 0);
  return strides;
}

Tensor strided_copy(const Tensor& source, const Ints& dims, const Ints& strides, int64_t offset) {
  const int64_t size = ir::size_of(source.dtype());
  const int64_t count = product(dims, 0, dims.size());
  if (count == 0) return {source.dtype(), dims, Bytes()};
  const RowWalker walker(dims, strides, strides);
  const bool contiguous = walker.outer().empty() && (count == 1 || walker.row().strides[0] == 1);
  if (contiguous) return {source.dtype(), dims, source.bytes().slice(offset * size, count * size)};

  Buffer buffer(count * size);
  const auto copy = size == 1   ? copy_rows<1>
                    : size == 2 ? copy_rows<2>
                    : size == 4 ? copy_rows<4>
                    : size == 8 ? copy_rows<8>
                                : copy_rows<16>;
  copy(source.bytes().data() + (offset * size), walker, buffer.data());
  return {source.dtype(), dims, std::move(buffer).freeze()};
}

Tensor transpose(const Tensor& source, const Ints& perm) {
  const Ints source_strides = strides_of(source.dims());
  Ints dims;
  Ints strides;
  for (const int64_t axis : perm) {
    dims.push_back(source.dims()[axis]);
    strides.push_back(source_strides[axis]);
  }
  return strided_copy(source, dims, strides);
}

Tensor broadcast_to(const Tensor& source, const Ints& dims) {
  return strided_copy(source, dims, broadcast_strides(source.dims(), dims));
}

Tensor narrow(const Tensor& source, int64_t axis, int64_t start, int64_t count) {
  Ints dims = source.dims();
  const Ints strides = strides_of(dims);
  dims[axis] = count;
  return strided_copy(source, dims, strides, source.count() == 0 ? 0 : start * strides[axis]);
}

Tensor take(const Tensor& source, int64_t axis, const Ints& positions) {
  Ints dims = source.dims();
  dims[axis] = std::ssize(positions);
  if (product(dims, 0, dims.size()) == 0) return {source.dtype(), dims, Bytes()};
  const int64_t blocks = product(dims, 0, axis);
  const int64_t run = product(dims, axis + 1, dims.size()) * ir::size_of(source.dtype());
  Buffer buffer(blocks * dims[axis] * run);
  std::byte* to = buffer.data();
  for (int64_t block = 0; block < blocks; ++block) {
    for (const int64_t position : positions) {
      std::memcpy(to, source.bytes().data() + (((block * source.dims()[axis]) + position) * run), run);
      to += run;
    }
  }
  return {source.dtype(), dims, std::move(buffer).freeze()};
}

Tensor concat(std::span<const Tensor> parts, int64_t axis) {
  Ints dims = parts[0].dims();
  dims[axis] = 0;
  size_t size = 0;
  for (const Tensor& part : parts) {
    dims[axis] += part.dims()[axis];
    size += part.bytes().size();
  }
  if (size == 0) return {parts[0].dtype(), dims, Bytes()};
  const int64_t blocks = product(dims, 0, axis);
  Buffer buffer(size);
  std::byte* to = buffer.data();
  for (int64_t block = 0; block < blocks; ++block) {
    for (const Tensor& part : parts) {
      const size_t run = part.bytes().size() / blocks;
      if (run > 0) std::memcpy(to, part.bytes().data() + (block * run), run);
      to += run;
    }
  }
  return {parts[0].dtype(), dims, std::move(buffer).freeze()};
}

}  // namespace onnxvet::passes
