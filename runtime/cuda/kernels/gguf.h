#pragma once

#include <string_view>

#include "runtime/cuda/device/tensor.h"

namespace onnxvet::cuda {

// The floats that the blocks in `bytes` stand for. `format` is as DequantizePacked names it: "gguf:q4_0".
Tensor decode_gguf(const Tensor& bytes, std::string_view format, const Dims& dims);

}  // namespace onnxvet::cuda
