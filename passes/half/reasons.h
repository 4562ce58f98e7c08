#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "ir/graph.h"

namespace onnxvet::passes::half {

// Why a node stays in float32. The last three are found by runs.
enum class Reason : uint8_t {
  NoHalfForm,
  NewerOpset,
  NoKernel,
  Constraint,
  Quantized,
  Counts,
  Size,
  Angle,
  PositionBias,
  LongSum,
  Variance,
  Constant,
  Mask,
  FewerCasts,
  User,
  Range,
  Budget,
  Failure,
};

// As reports give them. The id is public.
struct ReasonWords {
  std::string_view id;
  std::string_view why;
};
ReasonWords words_for(Reason reason);

using NodeReasons = std::unordered_map<const ir::Node*, Reason>;

}  // namespace onnxvet::passes::half
