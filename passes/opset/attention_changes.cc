#include "ir/ops/operands.h"
#include "passes/common/attention_window.h"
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

// The window goes into the mask, so that the node stays one that runtimes have a kernel for.
void window_to_mask(Site& site) {
  const AttentionWindow window = read_attention_window(site.node);
  site.node.remove_attribute("left_window_size");
  site.node.remove_attribute("right_window_size");
  if (window.is_open()) return;
  if (!site.node.input(Attention::kQuery) || !site.node.input(Attention::kKey)) refuse("it lacks queries or keys");
  if (!mask_can_hold_window(site.node)) refuse("a mask of integers or of an unknown type cannot hold its window");
  site.node.set_input(Attention::kMask, add_windowed_mask(site, site.node, site.opset, window));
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
