#pragma once

#include <span>

#include "passes/common/checked.h"

namespace onnxvet::passes {

// Multiplies a float tensor by `factors`: each applies to `run` elements in a row, and they repeat until the
// tensor ends. Unfit where the result leaves the range of its type.
Checked<ir::Tensor> scale_runs(const ir::Tensor& weight, std::span<const double> factors, int64_t run);

// A float tensor of these values. Unfit where one is not finite in `dtype`.
Checked<ir::Tensor> finite_tensor(ir::DType dtype, ir::Ints dims, std::span<const double> values);

// bias + shift @ weight
std::vector<double> pushed_through(const std::vector<double>& shift, const ir::Tensor& weight, const ir::Tensor& bias);

// Whether a rewrite may grow the file by this constant.
bool is_affordable(const ir::Tensor& tensor, const Context& context);
// Whether a changed copy of the constant `weight` would stand beside it, and is not affordable.
bool too_costly_to_copy(const Value& weight, const Context& context);
// Whether the changed copies of a shared weight would become one again, if all its readers changed it alike. Equal
// constants merge only within a graph, and only so many readers are worth comparing.
bool can_share_copies(const Value& weight);
inline constexpr const char* kSharedWeight = "the weight is large and has other readers, so it would be stored twice";

// Whether `node` reads a DequantizeLinear. Runtimes match such a node, as it stands, to an integer kernel.
bool reads_dequantized(const Node& node);
inline constexpr const char* kQuantized = "it is part of a quantized operator";

}  // namespace onnxvet::passes
