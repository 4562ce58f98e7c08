#include "passes/channels_last/rules.h"

#include "ir/ops/axes.h"
#include "ir/ops/channels_last.h"
#include "passes/common/builders.h"
#include "target/spec.h"

namespace onnxvet::passes {

std::optional<std::string> channels_last::why_no_kernel(const Match& m) {
  const Settings& settings = m.context().settings();
  if (!m.target().on_gpu) return "only the GPU has a kernel for it";
  if (settings.fp16 && settings.half_type != ir::DType::Float16) return "it has no kernel for bfloat16";
  return std::nullopt;
}

const Value* channels_last::before_transpose(const Value* value) {
  const Node* transpose = value ? value->produced_by("Transpose") : nullptr;
  const bool fits = transpose && ir::read_perm(*transpose) == ir::kToChannelsFirst && transpose->input(0)->rank() == 4;
  return fits ? transpose->input(0) : nullptr;
}

const Value* channels_last::add_channels_last(const Match& m, Patch& patch, const Value* value) {
  if (const Value* before = before_transpose(value)) return before;
  const int64_t rank = value->rank().value_or(4);
  if (rank == 0) return value;
  if (rank < 4) value = patch.add_with_axes("Unsqueeze", value, ir::first_numbers(4 - rank));
  const ir::Shape& shape = *value->shape();
  const bool moves_nothing = shape[2] == 1 && shape[3] == 1;
  const auto view = moves_nothing ? plan_view(shape, {shape[0], 1, 1, shape[1]}, m.opset()) : std::nullopt;
  return view ? add_view(patch, value, *view) : patch.add("Transpose", {value}, {{"perm", ir::kToChannelsLast}});
}

const Value* channels_last::add_channels_first(Patch& patch, const Value* value) {
  return patch.add("Transpose", {value}, {{"perm", ir::kToChannelsFirst}});
}

void add_channels_last_rules(Rules& rules) {
  channels_last::add_group_norm_rules(rules);
  channels_last::add_stem_rules(rules);
  channels_last::add_deep_rules(rules);
  channels_last::add_spreading_rules(rules);
}

}  // namespace onnxvet::passes
