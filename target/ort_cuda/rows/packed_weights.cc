// The operators of quantized language models.

#include "ir/ops/axes.h"
#include "target/ort/contrib_operands.h"
#include "target/ort_cuda/rows/fused_weights.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

using contrib::MatMulNBits;

constexpr const char* kProduct = "com.microsoft.MatMulNBits";
constexpr std::string_view kWithoutGroups = "Quantize without act-order, so that there is no g_idx.";

Condition groups_two_bits(const Site& site) {
  return site.node.input(MatMulNBits::kGroups) && site.node.int_or("bits", 4) == 2;
}

Condition groups_partial_block(const Site& site) {
  const int64_t block = site.node.int_or("block_size", 0);
  if (site.rank(MatMulNBits::kGroups) != 1 || block <= 0 || !may_have_elements(site.node.input(0))) return false;
  const std::optional<int64_t> length = site.shape(MatMulNBits::kGroups)->front().number();
  return length && *length % block != 0;
}

Condition has_one_row(const ir::Value* left) {
  if (!left || left->rank().value_or(0) < 1) return false;
  Condition one_row = true;
  for (int64_t axis = 0; axis + 1 < left->rank(); ++axis) one_row = one_row & is_one((*left->shape())[axis]);
  return one_row;
}

// Which is each step of decoding. The kernel for a single row takes the node if 8 divides both sizes of the weight.
Condition has_one_row_and_long_blocks(const Site& site) {
  const ir::Node& node = site.node;
  if (node.int_or("block_size", 0) <= 128) return false;
  if (node.is("DequantizeLinear")) {
    const ir::Node* product = ir::bits_of(site.dtype()) == 4 ? product_fused_at_load(site) : nullptr;
    const auto is_aligned = [](const ir::Dim& size) { return size.number().value_or(1) % 8 == 0; };
    return product && std::ranges::all_of(*site.shape(0), is_aligned) ? has_one_row(product->input(0)) : false;
  }
  const bool has_float_zeros = ir::is_float(site.dtype(MatMulNBits::kZeroPoints));
  if (node.int_or("bits", 4) != 4 || node.int_or("N", 1) % 8 != 0 || node.int_or("K", 1) % 8 != 0 || has_float_zeros ||
      node.input(MatMulNBits::kGroups))
    return false;
  return has_one_row(node.input(0));
}

Condition quantizes_inner_axis(const Site& site) {
  return site.rank() > 0 && ir::normalize_axis(site.node.int_or("quantize_axis", 1), site.rank()) != site.rank() - 1;
}

Condition groups_zero_points(const Site& site) {
  if (!site.node.input(MatMulNBits::kGroups) || !site.node.input(MatMulNBits::kZeroPoints)) return false;
  const bool is_one_block = site.node.int_or("K", 0) <= site.node.int_or("block_size", 0);
  return may_have_elements(site.node.input(0)) && !(is_one_block && ir::is_float(site.dtype(MatMulNBits::kZeroPoints)));
}

}  // namespace

void add_packed_weight_rows(Rows& rows) {
  rows.push_back({"matmulnbits-groups-two-bits", kProduct, groups_two_bits,
                  "The provider has no kernel for weights of 2 bits with group indices",
                  "does not support g_idx (reorder_idx) for 2-bit weights", kWithoutGroups});
  rows.push_back({"matmulnbits-groups-length", kProduct, groups_partial_block,
                  "The provider needs group indices for whole blocks, and the block size does not divide K",
                  "K_padded != g_idx->Shape()[0]", "Pad g_idx to a multiple of the block size."});
  rows.push_back({"matmulnbits-block-size", std::string(kProduct) + "|DequantizeLinear", has_one_row_and_long_blocks,
                  "The 4-bit kernel for a single row takes blocks of 128 at most, and a session fuses a "
                  "DequantizeLinear with its MatMul into that",
                  "is not supported", "Quantize with a block size of 128 or less."});
  rows.push_back({"gatherblock-axis", "com.microsoft.GatherBlockQuantized", quantizes_inner_axis,
                  "The kernel takes only a table that is quantized along its last axis",
                  "requires quantize_axis to be the last axis",
                  "Quantize along the last axis, or write it as DequantizeLinear and Gather."});
  rows.push_back({"matmulnbits-groups-zero-points", kProduct, groups_zero_points,
                  "With group indices, the two providers take different zero points", "Wrong values", kWithoutGroups,
                  Constraint::Effect::WrongValues});
}

}  // namespace onnxvet::target
