#pragma once

#include "runtime/cuda/device/tensor.h"

// Kernels that slide a window over the spatial axes of [N, C, ...].
namespace onnxvet::cuda {

// One entry for each spatial axis. A pad may be negative.
struct Window {
  Dims input, output, kernel, strides, dilations, pads_begin, pads_end;

  bool operator==(const Window&) const = default;
};

struct Convolution {
  Window window;
  int64_t groups = 1;
  bool transposed = false;
  bool tf32 = false;
  bool channels_last = false;  // in memory, for cuDNN's plans. Shapes still have the channels second
};

Dims convolved_dims(const Dims& x, const Dims& w, const Convolution& how);
// Takes any geometry, and is the quickest way for a depthwise convolution.
Tensor convolve_directly(const Tensor& x, const Tensor& w, const Convolution& how);

enum class Pooling : uint8_t { Max, Average, AverageWithPads, Sum };
struct Pooled {
  Tensor values;
  Tensor indices;
};
enum class IndexOrder : uint8_t { None, RowMajor, ColumnMajor };
Pooled pool(Pooling kind, const Tensor& x, const Window& window, IndexOrder indices = IndexOrder::None);

}  // namespace onnxvet::cuda
