#pragma once

#include <cstdint>

namespace onnxvet::target {

// The widths of BiasSplitGelu's input that every release of the CUDA provider has a kernel for. They are those of
// Stable Diffusion. Newer releases also have 6144 and 12288.
inline bool has_gated_gelu_kernel(int64_t width) { return width == 2560 || width == 5120 || width == 10240; }

}  // namespace onnxvet::target
