#pragma once

#include <algorithm>
#include <bit>

#include "target/constraint.h"

namespace onnxvet::target {

// The product with which a default session fuses this DequantizeLinear into a MatMulNBits. Else null.
// The conditions are those of 1.28, the oldest release that was tried. Before it, weights of 8 bits are not counted.
inline const ir::Node* product_fused_at_load(const Site& site) {
  const ir::Node& node = site.node;
  const int64_t block = node.int_or("block_size", 0);
  const ir::Node* product = node.is("DequantizeLinear") && node.output() ? node.output()->sole_user() : nullptr;
  if (!product || product->input(1) != node.output() || !(product->is("MatMul") || product->is("Gemm"))) return nullptr;
  const bool is_plain = product->int_or("transA", 0) == 0 && product->int_or("transB", 0) == 0 &&
                        product->float_or("alpha", 1) == 1 && product->float_or("beta", 1) == 1;
  const bool is_stored =
      std::ranges::all_of(node.inputs(), [](const ir::Value* input) { return !input || input->constant(); });
  const bool has_fitting_blocks = site.rank() == 2 && node.int_or("axis", 1) == 0 && block >= 16 && block <= 256 &&
                                  std::has_single_bit(static_cast<uint64_t>(block));
  const bool has_fitting_type = ir::bits_of(site.dtype()) == 4 || site.stack.ort >= Version{1, 28};
  return is_plain && is_stored && has_fitting_blocks && has_fitting_type ? product : nullptr;
}

}  // namespace onnxvet::target
