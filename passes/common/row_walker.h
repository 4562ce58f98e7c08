#pragma once

#include <array>
#include <vector>

#include "ir/tensor.h"

namespace onnxvet::passes {

// Walks a tensor that is not empty row by row, and tracks the matching offsets in two strided sources.
// Axes that are contiguous in both sources are joined, so that rows are as long as they can be.
class RowWalker {
 public:
  struct Axis {
    int64_t size = 1;
    std::array<int64_t, 2> strides = {0, 0};
  };

  RowWalker(const ir::Ints& dims, const ir::Ints& first_strides, const ir::Ints& second_strides) {
    for (size_t i = 0; i < dims.size(); ++i) {
      if (dims[i] == 1) continue;
      const Axis axis{dims[i], {first_strides[i], second_strides[i]}};
      const bool joins =
          row_.strides[0] == axis.size * axis.strides[0] && row_.strides[1] == axis.size * axis.strides[1];
      if (!joins && row_.size > 1) outer_.push_back(row_);
      row_ = {joins ? row_.size * axis.size : axis.size, axis.strides};
    }
    position_.resize(outer_.size());
  }

  const Axis& row() const { return row_; }
  const std::vector<Axis>& outer() const { return outer_; }
  int64_t offset(size_t source) const { return offsets_[source]; }

  // False after the last row.
  bool next() {
    for (size_t i = outer_.size(); i-- > 0;) {
      const bool wraps = ++position_[i] == outer_[i].size;
      const int64_t steps = wraps ? 1 - outer_[i].size : 1;
      offsets_[0] += steps * outer_[i].strides[0];
      offsets_[1] += steps * outer_[i].strides[1];
      if (!wraps) return true;
      position_[i] = 0;
    }
    return false;
  }

 private:
  Axis row_;
  std::vector<Axis> outer_;
  ir::Ints position_;
  std::array<int64_t, 2> offsets_ = {0, 0};
};

}  // namespace onnxvet::passes
