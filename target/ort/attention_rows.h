#pragma once

#include "ir/ops/operands.h"
#include "target/constraint.h"

namespace onnxvet::target {

// The providers check an Attention's sizes with the same code.
inline Condition attention_has_empty_operand(const Site& site) {
  return is_empty(site.node.input(ir::Attention::kQuery)) | is_empty(site.node.input(ir::Attention::kKey));
}

inline Condition has_one_causal_query(const Site& site) {
  const ir::Node& node = site.node;
  const int64_t rank = site.rank(ir::Attention::kQuery);
  if (node.int_or("is_causal", 0) == 0 || node.input(ir::Attention::kPastKey) || node.input(ir::Attention::kKeyLengths))
    return false;
  if (rank < 3 || site.rank(ir::Attention::kKey) != rank) return false;
  const ir::Dim& queries = (*site.shape(ir::Attention::kQuery))[rank - 2];
  const ir::Dim& keys = (*site.shape(ir::Attention::kKey))[rank - 2];
  return queries == keys ? false : is_one(queries) & exceeds(keys, 1);
}

// ONNX added them to opset 25 after these releases had taken that opset in.
inline Condition has_window_attribute(const Site& site) {
  return site.node.find_attribute("left_window_size") || site.node.find_attribute("right_window_size");
}
inline constexpr Versions kWithoutWindows{.last = {1, 31}};
inline constexpr std::string_view kWindowsAreUnknown =
    "This release's Attention has no windows, so the model does not load";
inline constexpr std::string_view kWindowAsMask = "Use ONNX Runtime 1.32 or later, or give the window as attn_mask.";

inline constexpr std::string_view kDropCausal =
    "Use ONNX Runtime 1.28 or later, or give the mask as attn_mask in place of is_causal.";
inline constexpr std::string_view kSkipEmptyAttention =
    "Skip the model for an empty input. Where optimize made this node, --disable recognize/attention.";

}  // namespace onnxvet::target
