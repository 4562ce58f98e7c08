#include <algorithm>
#include <array>

#include "passes/common/attention_window.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

using ir::Attention;

constexpr std::array kByPosition = {"is_causal", "left_window_size", "right_window_size"};

Rewrite positions_as_mask(const Match& match) {
  const Node& node = match.root();
  AttentionWindow window = read_attention_window(node);
  if (node.int_or("is_causal", 0) != 0) window.after = 0;
  const auto has = [&](const char* name) { return node.find_attribute(name) != nullptr; };
  if (std::ranges::none_of(kByPosition, has)) return decline("every query sees every key");
  if (!node.input(Attention::kKey) || !mask_can_hold_window(node))
    return decline_aloud("it has no keys, or a mask that is neither boolean nor of floats");
  Patch patch = match.patch();
  Inputs inputs = inputs_of(node);
  inputs.resize(std::max<size_t>(inputs.size(), Attention::kMask + 1));
  if (!window.is_open()) inputs[Attention::kMask] = add_windowed_mask(patch, node, match.opset(), window);
  const Node& masked = patch.add_like(node, inputs);
  for (const char* name : kByPosition) patch.draft().last()->remove_attribute(name);
  return patch.replace(node, masked);
}

}  // namespace

void add_attention_repairs(Repairs& repairs) {
  repairs.push_back({"attention-mask",
                     "Write the causal flag and the windows of an Attention as its mask",
                     "Attention",
                     {"attention-expanded-causal", "attention-window", "cpu-attention-window"},
                     positions_as_mask});
}

}  // namespace onnxvet::passes::repair
