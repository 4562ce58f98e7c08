#pragma once

#include "target/constraint.h"

// Where the windows of a Conv or FusedConv lie, as ONNX Runtime works it out.
namespace onnxvet::target {

// SAME padding comes out negative at the head of an axis, which cuDNN refuses.
Condition has_negative_pad(const ir::Node& conv);

// cuDNN's legacy calls take one pad for both ends of an axis. So the provider pads more, computes a larger output
// and cuts it afterwards, but it adds `addend` before it cuts.
Condition overpadding_outgrows(const ir::Node& conv, const ir::Value& addend);

// The convolution's own output, whatever an addend or the file may claim. Nothing where it is not known.
std::optional<ir::Shape> convolved_shape(const ir::Node& conv);

}  // namespace onnxvet::target
