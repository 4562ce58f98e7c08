#pragma once

#include <functional>

#include "ir/tensor.h"

// Arithmetic on numeric constants. The dimensions of two operands must broadcast (see broadcast_dims).
namespace onnxvet::passes {

enum class Arithmetic : uint8_t { Add, Sub, Mul, Div };

// The result has the type of `a`. If that is a float, `b` may be of any numeric type. Integers wrap, their division
// truncates, and a division by zero gives zero.
ir::Tensor combine(Arithmetic operation, const ir::Tensor& a, const ir::Tensor& b);

// As ONNX's Cast. A float that does not fit an integer type gives an unspecified value.
ir::Tensor cast(const ir::Tensor& source, ir::DType to);

// Element by element, slower than the above. Unsigned 64-bit elements pass as their bits.
ir::Tensor map_floats(const ir::Tensor& source, ir::DType to, const std::function<double(double)>& function);
ir::Tensor map_ints(const ir::Tensor& source, ir::DType to, const std::function<int64_t(int64_t)>& function);
ir::Tensor zip_floats(const ir::Tensor& a, const ir::Tensor& b, ir::DType to, double (*function)(double, double));
ir::Tensor zip_ints(const ir::Tensor& a, const ir::Tensor& b, ir::DType to, int64_t (*function)(int64_t, int64_t));

bool all_of(const ir::Tensor& tensor, const std::function<bool(double)>& predicate);
// No NaN and no infinity. Quick on large float32 and float16 weights.
bool all_finite(const ir::Tensor& tensor);

}  // namespace onnxvet::passes
