#include "passes/half/kernels.h"

#include <algorithm>

#include "ir/copy.h"
#include "target/ort/loading.h"

namespace onnxvet::passes::half {
namespace {

using Kind = target::Support::Kind;

const ir::Node& add_half_form(const ir::Node& node, const Forms& forms, ir::Graph& draft) {
  ir::ValueMap map;
  ir::Node& copy = ir::copy_node(node, draft, map);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (reads_any_type(node) || !forms.input_turns(node, i)) continue;
    ir::Value* input = draft.add_value(node.input(i)->name);
    input->facts = node.input(i)->facts;
    input->facts.dtype = forms.type;
    copy.set_input(i, input);
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (forms.output_turns(node, i)) copy.output(i)->facts.dtype = forms.type;
  }
  return copy;
}

bool loses_its_kernel(const target::Spec& target, const ir::Model& model, const ir::Node& wide, const ir::Node& half,
                      ir::DType type) {
  const Kind after = target.support(model, half).kind;
  // The CPU provider runs float16 between Casts of its own, but not bfloat16.
  if (type != ir::DType::Float16) return after != Kind::Kernel;
  const Kind before = target.support(model, wide).kind;
  if (after != before && (after == Kind::Missing || (target.on_gpu && before == Kind::Kernel))) return true;
  const auto is_missing_on_cpu = [&](const ir::Node& node) {
    return target::support_on_cpu(model, node, target.stack.ort).kind == Kind::Missing;
  };
  return target.portable && !wide.domain.empty() && is_missing_on_cpu(half) && !is_missing_on_cpu(wide);
}

bool gains_a_hazard(const target::Spec& target, const ir::Model& model, const ir::Node& wide, const ir::Node& half) {
  return std::ranges::any_of(target.hazards(model, half), [&](const target::Hazard& hazard) {
    const auto was_there = [&](const target::Hazard& old) { return old.constraint == hazard.constraint; };
    return hazard.condition.truth() >= target::Condition::Truth::If &&
           std::ranges::none_of(target.hazards(model, wide), was_there);
  });
}

}  // namespace

std::optional<Reason> why_target_refuses(const target::Spec& target, const ir::Model& model, const ir::Node& node,
                                         const Forms& forms) {
  if (!node.subgraphs().empty()) return std::nullopt;  // it only passes its branches' results on
  ir::Graph draft(ir::Graph::Mode::Draft);
  const ir::Node& half = add_half_form(node, forms, draft);
  if (loses_its_kernel(target, model, node, half, forms.type)) return Reason::NoKernel;
  if (gains_a_hazard(target, model, node, half)) return Reason::Constraint;
  return std::nullopt;
}

}  // namespace onnxvet::passes::half
