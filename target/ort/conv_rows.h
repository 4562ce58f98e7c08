#pragma once

#include "target/constraint.h"

// What the providers' rows for convolutions have in common.
namespace onnxvet::target {

inline constexpr const char* kFused = "com.microsoft.FusedConv";
inline constexpr std::string_view kUnfuse = "Write it as separate Conv, Add and activation nodes.";

// For a FusedConv. `misfit` compares one axis of the addend with that of the convolution.
Condition addend_misfits(const Site& site, Condition (*misfit)(const ir::Dim& addend, const ir::Dim& output));

}  // namespace onnxvet::target
