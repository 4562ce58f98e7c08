#pragma once

#include <optional>
#include <vector>

#include "ir/tensor.h"

namespace onnxvet::validate {

// The size that each element of a tensor is judged at: the typical magnitude of the tensor, or of a part of it that is
// clearly smaller. A part is a slice along any one axis, such as the scores beside a detector's boxes.
class Scales {
 public:
  explicit Scales(const ir::Tensor& tensor);

  // For the elements of one row along the last axis.
  void of_row(int64_t row, std::vector<double>& scales) const;

 private:
  ir::Ints dims_;
  double whole_;
  std::vector<std::vector<double>> parts_;  // by axis and position; none is above `whole_`
};

// How a tensor departs from the expected one.
struct Errors {
  // For each element, (|expected - actual| - absolute) / (|expected| + its scale), or 0. It is infinite where a NaN or
  // an infinity has no twin. Empty if the tensors are equal.
  std::vector<float> elements;
  double largest = 0;  // that is finite
  // Sums over the elements that are finite in both.
  double expected_squares = 0;
  double actual_squares = 0;
  double difference_squares = 0;  // beyond `absolute`
  double products = 0;
};

// The two have one numeric type. If one is longer, what they have in common is compared: see `common_count`.
Errors measure_errors(const ir::Tensor& expected, const ir::Tensor& actual, double absolute);

// How many elements correspond. Of two lists with different lengths, those of the shorter one do.
int64_t common_count(const ir::Tensor& first, const ir::Tensor& second);

// The number of rows along the last axis whose largest element is in the same place. The shapes are equal.
int64_t rows_with_same_top(const ir::Tensor& expected, const ir::Tensor& actual);

}  // namespace onnxvet::validate
