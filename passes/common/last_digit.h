#pragma once

#include "passes/engine/rule.h"

// Merging constants changes a result's last digit. That is harmless, unless the result lies exactly on a step of a
// rounding: 216 * 7 / 24 is 63, but 216 * (7 / 24) is 62.99999. Round inputs and constants hit such steps all the time,
// and what has been through trained weights only by chance.
namespace onnxvet::passes {

// Whether every element of `value` has been through trained weights or a normalization, so that its last digit is
// noise.
bool is_blurred(const Value& value);

// Whether `value` may reach a rounding, a comparison or a quantization before anything blurs it.
bool reaches_rounding(const Value& value, Context& context);

}  // namespace onnxvet::passes
