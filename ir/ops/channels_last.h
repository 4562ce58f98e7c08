#pragma once

#include <cstddef>

#include "ir/tensor.h"

// ONNX Runtime's operators for images of the form [batch, height, width, channels].
namespace onnxvet::ir {

inline const Ints kToChannelsLast = {0, 2, 3, 1};
inline const Ints kToChannelsFirst = {0, 3, 1, 2};

// Also SkipGroupNorm, which normalizes input + skip + addend. Gain and bias are float32 whatever the input is.
struct OrtGroupNorm {
  static constexpr size_t kInput = 0, kGain = 1, kBias = 2, kSkip = 3, kAddend = 4;
  struct Out {
    static constexpr size_t kSum = 1;
  };
};

}  // namespace onnxvet::ir
