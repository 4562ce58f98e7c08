#include <cmath>

#include "ir/ops/operands.h"
#include "passes/opset/adapters.h"

// Attention, and the layers that carry a state in its place.
namespace onnxvet::passes::opset {
namespace {

using ir::Attention;

// Opset 24 added lengths of the keys, and masks that are shorter than the keys.
void attention_without_lengths(Site& site) {
  const ir::Shape* mask = site.node.input(Attention::kMask) ? site.input(Attention::kMask)->shape() : nullptr;
  const ir::Shape* keys = site.input(Attention::kKey)->shape();
  const ir::Shape* past = site.node.input(Attention::kPastKey) ? site.input(Attention::kPastKey)->shape() : nullptr;
  bool covers = !site.node.input(Attention::kMask);
  if (mask && !mask->empty() && keys && keys->size() >= 3 &&
      (past ? past->size() == 4 : !site.node.input(Attention::kPastKey))) {
    covers = mask->back() == (*keys)[keys->size() - 2] + (past ? (*past)[2] : 0);
  }
  if (site.node.input(Attention::kKeyLengths) || !covers) return expand(site);
  site.keep_inputs(Attention::kKeyLengths);
}

// The length of the sequence in an input, as a list of one.
Value* length_of(Site& site, size_t input) { return site.size_of(site.input(input), -2); }

Value* count_up_to(Site& site, Value* length) {
  return site.add("Range", {site.scalar(DType::Int64, 0), site.add("Squeeze", {length, site.ints({0})}),
                            site.scalar(DType::Int64, 1)});
}

// As many as the mask has, which may be fewer than there are keys.
Value* masked_key_count(Site& site) {
  if (site.node.input(Attention::kMask)) return site.size_of(site.input(Attention::kMask), -1);
  Value* fresh = length_of(site, Attention::kKey);
  return site.node.input(Attention::kPastKey) ? site.add("Add", {length_of(site, Attention::kPastKey), fresh}) : fresh;
}

// Where each query lies among the keys: after the cache, or at the end of the valid keys. [queries, 1], or
// [batch, 1, queries, 1].
Value* query_positions(Site& site) {
  Value* count = length_of(site, Attention::kQuery);
  Value* rows = site.add("Unsqueeze", {count_up_to(site, count), site.ints({1})});
  if (site.node.input(Attention::kPastKey)) return site.add("Add", {rows, length_of(site, Attention::kPastKey)});
  if (!site.node.input(Attention::kKeyLengths)) return rows;
  Value* lengths = site.add("Unsqueeze", {site.input(Attention::kKeyLengths), site.ints({1, 2, 3})});
  return site.add("Add", {rows, site.add("Sub", {lengths, count})});
}

// The window goes into the mask, so that the node stays one that runtimes have a kernel for.
void window_to_mask(Site& site) {
  const int64_t left = site.node.int_or("left_window_size", -1);
  const int64_t right = site.node.int_or("right_window_size", -1);
  site.node.remove_attribute("left_window_size");
  site.node.remove_attribute("right_window_size");
  if (left < 0 && right < 0) return;
  Value* ahead = site.add("Sub", {count_up_to(site, masked_key_count(site)), query_positions(site)});
  Value* seen = left >= 0 ? site.add("GreaterOrEqual", {ahead, site.ints({-left})}) : nullptr;
  if (right >= 0) {
    Value* near = site.add("LessOrEqual", {ahead, site.ints({right})});
    seen = seen ? site.add("And", {seen, near}) : near;
  }
  if (Value* mask = site.node.input(Attention::kMask)) {
    const DType type = site.dtype(Attention::kMask);
    if (type != DType::Bool && !ir::is_float(type)) refuse("a mask of integers cannot hold its window");
    seen = type == DType::Bool ? site.add("And", {seen, mask})
                               : site.add("Where", {seen, mask, site.scalar(type, -INFINITY)});
  }
  site.node.set_input(Attention::kMask, seen);
}

void convolution_without_dilation(Site& site) {
  if (site.node.int_or("dilation", 1) != 1) expand(site);
}

void linear_attention_with_plain_heads(Site& site) {
  if (site.node.int_or("v_num_heads", 0) != 0 || site.uses_output(ir::LinearAttention::Out::kAllStates)) expand(site);
}

}  // namespace

void drop_needless_head_counts(Site& site) {
  if (site.input(Attention::kQuery)->rank() != 4) return;
  site.node.remove_attribute("q_num_heads");
  site.node.remove_attribute("kv_num_heads");
}

void add_attention_changes(Changes& changes) {
  changes.insert(changes.end(), {
                                    {"Attention", 24, nullptr, attention_without_lengths},
                                    {"Attention", 25, drop_needless_head_counts, window_to_mask},
                                    {"CausalConvWithState", 29, nullptr, convolution_without_dilation},
                                    {"LinearAttention", 29, nullptr, linear_attention_with_plain_heads},
                                });
}

}  // namespace onnxvet::passes::opset
