#pragma once

#include <cmath>
#include <optional>

#include "ir/graph.h"
#include "ir/ops/operands.h"

namespace onnxvet::passes {

// How many keys a query sees before and after its own position.
struct AttentionWindow {
  std::optional<int64_t> before;
  std::optional<int64_t> after;

  bool is_open() const { return !before && !after; }
};

inline AttentionWindow read_attention_window(const ir::Node& node) {
  const auto side = [&](const char* name) {
    const int64_t size = node.int_or(name, -1);
    return size >= 0 ? std::optional(size) : std::nullopt;
  };
  return {side("left_window_size"), side("right_window_size")};
}

// A mask of integers cannot hide a key.
inline bool mask_can_hold_window(const ir::Node& node) {
  const ir::Value* mask = node.input(ir::Attention::kMask);
  return !mask || mask->dtype() == ir::DType::Bool || ir::is_float(mask->dtype());
}

// The mask of a standard Attention, with the keys outside `window` hidden too. `builder` is a Patch or an opset::Site.
template <class Builder>
auto* add_windowed_mask(Builder& builder, const ir::Node& node, int64_t opset, const AttentionWindow& window) {
  using ir::Attention;
  const auto size_of = [&](size_t input, double axis) {
    return builder.add("Gather", {builder.add("Shape", {node.input(input)}), builder.scalar(ir::DType::Int64, axis)});
  };
  const auto count_up_to = [&](auto* end) {
    return builder.add("Range", {builder.scalar(ir::DType::Int64, 0), end, builder.scalar(ir::DType::Int64, 1)});
  };
  ir::Value* mask = node.input(Attention::kMask);
  auto* past = node.input(Attention::kPastKey) ? size_of(Attention::kPastKey, -2) : nullptr;

  // From opset 24 a mask may cover fewer keys than there are.
  const bool is_masks_count = mask && opset >= 24;
  auto* keys = is_masks_count ? size_of(Attention::kMask, -1) : size_of(Attention::kKey, -2);
  if (past && !is_masks_count) keys = builder.add("Add", {past, keys});

  // The queries lie after the cache, or at the end of the valid keys.
  auto* queries = size_of(Attention::kQuery, -2);
  auto* positions = builder.add("Unsqueeze", {count_up_to(queries), builder.ints({1})});
  if (past) {
    positions = builder.add("Add", {positions, past});
  } else if (node.input(Attention::kKeyLengths)) {
    auto* lengths = builder.add("Unsqueeze", {node.input(Attention::kKeyLengths), builder.ints({1, 2, 3})});
    positions = builder.add("Add", {positions, builder.add("Sub", {lengths, queries})});
  }

  auto* ahead = builder.add("Sub", {count_up_to(keys), positions});
  auto* seen = window.before ? builder.add("GreaterOrEqual", {ahead, builder.ints({-*window.before})}) : nullptr;
  if (window.after) {
    auto* near = builder.add("LessOrEqual", {ahead, builder.ints({*window.after})});
    seen = seen ? builder.add("And", {seen, near}) : near;
  }
  if (!mask) return seen;
  return mask->dtype() == ir::DType::Bool
             ? builder.add("And", {seen, mask})
             : builder.add("Where", {seen, mask, builder.scalar(mask->dtype(), -INFINITY)});
}

}  // namespace onnxvet::passes
