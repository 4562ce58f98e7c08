#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

// The GPU's operators for [batch, height, width, channels]. Each goes in between two Transposes, and its neighbours
// follow it into that layout until the Transposes meet and cancel.
void add_channels_last_rules(Rules& rules);

namespace channels_last {
void add_group_norm_rules(Rules& rules);
void add_stem_rules(Rules& rules);
void add_deep_rules(Rules& rules);
void add_spreading_rules(Rules& rules);

// For a match of Conv(_, #w, ...).
Rewrite write_convolution(const Match& m);
inline constexpr const char* kMeanPattern = "GlobalAveragePool|ReduceMean(_, ...)";
Rewrite write_mean_as_product(const Match& m);
inline constexpr const char* kExcitationPattern =
    "Gemm(Flatten(activation:Relu|com.microsoft.QuickGelu(Unsqueeze(squeeze:Gemm(x, #w, #first), ...))), #v, #second)";
Rewrite write_excitation(const Match& m);

// Why the target has no such operators for the type that the model will have, if it has none.
std::optional<std::string> why_no_kernel(const Match& m);
// The x of Transpose(x) from channels last to channels first. Else null.
const Value* before_transpose(const Value* value);
// `value` broadcasts to [batch, channels, height, width].
const Value* add_channels_last(const Match& m, Patch& patch, const Value* value);
const Value* add_channels_first(Patch& patch, const Value* value);
}  // namespace channels_last

}  // namespace onnxvet::passes
