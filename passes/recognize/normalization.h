#pragma once

#include <string>
#include <vector>

#include "passes/common/checked.h"

namespace onnxvet::passes::recognize {

// The ways in which exporters spell out the normalization of `x`. They may bind a `gain` and a `bias`.
std::vector<std::string> layer_norm_patterns();
std::vector<std::string> rms_norm_patterns();

struct NormFormula {
  ir::Ints sizes;  // of the last axes, which are normalized
  float epsilon;
};
// Checks the axes and constants of such a match.
Checked<NormFormula> read_norm_formula(const Match& m);

inline constexpr const char* kGroupNormPattern =
    "Reshape(norm:InstanceNormalization(grouped:Reshape(x, _), #gain, #bias), _)";

struct GroupNorm {
  int64_t groups;
  float epsilon;
  std::vector<double> gain;  // one for each channel
  std::vector<double> bias;
};
// For a match of that pattern, or of a GroupNormalization with the same names.
Checked<GroupNorm> read_group_norm(const Match& m);

}  // namespace onnxvet::passes::recognize
