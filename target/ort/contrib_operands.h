#pragma once

#include <cstddef>

// As ir/ops/operands.h, for the operators of com.microsoft that take packed weights.
namespace onnxvet::target::contrib {

struct MatMulNBits {
  static constexpr size_t kInput = 0, kZeroPoints = 3, kGroups = 4;
};

struct GatherBlockQuantized {
  static constexpr size_t kTable = 0, kZeroPoints = 3;
};

}  // namespace onnxvet::target::contrib
