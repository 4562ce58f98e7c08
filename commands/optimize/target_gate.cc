#include "commands/optimize/target_gate.h"

#include <algorithm>

#include "passes/engine/patch.h"
#include "support/text.h"
#include "target/ort/loading.h"

namespace onnxvet::commands {
namespace {

using target::Hazard;
using Truth = target::Condition::Truth;

// The value that the first output of a new node takes the place of.
const ir::Value* replaced_by(const passes::Patch& patch, const ir::Node& node) {
  if (!node.is("Add")) return nullptr;  // no other row looks at a node's readers
  for (const auto& [old, replacement] : patch.replacements()) {
    if (replacement == node.output()) return old;
  }
  return nullptr;
}

std::vector<Hazard> hazards_of_draft(const target::Spec& target, const passes::Proposal& proposal) {
  std::vector<Hazard> hazards;
  ir::for_each_node(proposal.patch.draft(), [&](const ir::Node& node) {
    for (Hazard& hazard : target.hazards(proposal.model, node, replaced_by(proposal.patch, node)))
      hazards.push_back(std::move(hazard));
  });
  return hazards;
}

std::vector<Hazard> hazards_removed(const target::Spec& target, const passes::Proposal& proposal) {
  std::vector<Hazard> hazards;
  const auto collect = [&](const ir::Node& node) {
    for (Hazard& hazard : target.hazards(proposal.model, node)) hazards.push_back(std::move(hazard));
  };
  for (const ir::Node* node : proposal.removed) {
    collect(*node);
    for (const ir::Subgraph& subgraph : node->subgraphs()) ir::for_each_node(*subgraph.graph, collect);
  }
  return hazards;
}

// A function's body has no facts of its own, so its hazards first show when it is inlined.
bool inlines_function(const passes::Proposal& proposal) {
  return !proposal.model.functions.empty() && std::ranges::any_of(proposal.removed, [&](const ir::Node* node) {
    return proposal.model.function_called_by(*node);
  });
}

// It turns standard operators into one of ONNX Runtime's own.
bool makes_first_fusion(const passes::Proposal& proposal) {
  const ir::Node* made = proposal.patch.draft().last();
  const auto is_fused = [](const ir::Node* node) { return node->domain == ir::kMicrosoftDomain; };
  const auto is_plain = [&](const ir::Node* node) { return !is_fused(node) && node->subgraphs().empty(); };
  return is_fused(made) && std::ranges::all_of(proposal.removed, is_plain);
}

// A portable model must load without a GPU too.
target::Support weakest_support(const target::Spec& target, const ir::Model& model, const ir::Node& node) {
  return target.portable ? target::support_on_cpu(model, node, target.stack.ort) : target.support(model, node);
}

bool removes(const passes::Proposal& proposal, const std::function<bool(const ir::Node&)>& is_such) {
  bool found = false;
  const auto look = [&](const ir::Node& node) { found = found || is_such(node); };
  for (const ir::Node* node : proposal.removed) {
    look(*node);
    for (const ir::Subgraph& subgraph : node->subgraphs()) ir::for_each_node(*subgraph.graph, look);
  }
  return found;
}

// It gives a few sizes, or is folded away, so it costs nothing wherever it runs.
bool is_trifling(const ir::Node& node) {
  return (node.output() && node.output()->facts.elements) ||
         std::ranges::all_of(node.inputs(), [](const ir::Value* input) { return !input || input->constant(); });
}

passes::Refusal refusal_for(const Hazard& hazard) {
  const target::Constraint& row = *hazard.constraint;
  const std::string words = hazard.condition.words();
  std::string reason(row.cause);
  if (!words.empty()) reason += (hazard.condition.always() ? ": " : ", so it would break when ") + words;
  return {std::string(row.id), text("{} ({})", reason, split(row.symptom, '|').front())};
}

std::string assumption_for(const Hazard& hazard) {
  const target::Constraint& row = *hazard.constraint;
  return text("The model is not run when {}. {} ({})", hazard.condition.words(), row.cause, row.id);
}

}  // namespace

TargetGate::TargetGate(const target::Spec& target, const OptimizeOptions& options)
    : target_(target),
      constraints_(options.constraints),
      only_faster_(options.fuse == Fuse::Faster),
      will_convert_(options.fp16) {}

std::optional<passes::Refusal> TargetGate::judge(const passes::Proposal& proposal) {
  if (proposal.patch.draft().size() == 0 || inlines_function(proposal)) return std::nullopt;
  if (constraints_) {
    if (std::optional<passes::Refusal> refusal = judge_kernels(proposal)) return refusal;
  }
  if (std::optional<passes::Refusal> refusal = judge_hazards(proposal)) return refusal;
  return only_faster_ ? judge_cost(proposal) : std::nullopt;
}

std::optional<passes::Refusal> TargetGate::judge_kernels(const passes::Proposal& proposal) const {
  const auto is_missing = [&](const ir::Node& node) {
    return weakest_support(target_, proposal.model, node).kind == target::Support::Kind::Missing;
  };
  const ir::Node* missing = nullptr;
  ir::for_each_node(proposal.patch.draft(), [&](const ir::Node& node) {
    if (!missing && is_missing(node)) missing = &node;
  });
  if (!missing || removes(proposal, is_missing)) return std::nullopt;
  return passes::Refusal{target::kNoKernel, text("ONNX Runtime {} would not load it: {}", to_string(target_.stack.ort),
                                                 weakest_support(target_, proposal.model, *missing).reason)};
}

std::optional<passes::Refusal> TargetGate::judge_hazards(const passes::Proposal& proposal) const {
  const std::vector<Hazard> added = hazards_of_draft(target_, proposal);
  if (added.empty()) return std::nullopt;
  const std::vector<Hazard> removed = hazards_removed(target_, proposal);
  for (const Hazard& hazard : added) {
    // A repair would take such a fusion apart again.
    if (constraints_ && makes_first_fusion(proposal) && hazard.condition.always()) return refusal_for(hazard);
    const bool was_there = std::ranges::any_of(removed, [&](const Hazard& old) {
      return old.constraint == hazard.constraint && old.condition.truth() >= hazard.condition.truth();
    });
    if (was_there) continue;
    if (constraints_ && hazard.condition.truth() >= Truth::If) return refusal_for(hazard);
    const auto same_sizes = [&](const Hazard& old) { return old.condition == hazard.condition; };
    if (!hazard.condition.always() && std::ranges::none_of(removed, same_sizes))
      proposal.assumptions.push_back(assumption_for(hazard));
  }
  return std::nullopt;
}

std::optional<passes::Refusal> TargetGate::judge_cost(const passes::Proposal& proposal) const {
  for (const ir::Node& node : proposal.patch.draft()) {
    const std::optional<std::string> reason = target_.why_slower(proposal.model, node);
    if (!reason || is_trifling(node)) continue;
    const target::Support::Kind kind = target_.support(proposal.model, node).kind;
    // Its rule answers for a node that the conversion then leaves in float32.
    if (will_convert_ && kind == target::Support::Kind::OnCpu && node.domain == ir::kMicrosoftDomain &&
        target_.has_kernel(node.qualified_op(), 1, {ir::DType::Float16})) {
      continue;
    }
    const bool was_there = removes(proposal, [&](const ir::Node& old) {
      if (old.is(node.domain, node.op)) return target_.why_slower(proposal.model, old).has_value();
      return kind == target::Support::Kind::OnCpu && target_.support(proposal.model, old).kind == kind;
    });
    // A repair is worth any cost.
    if (!was_there && !proposal.rule.starts_with("repair/")) return passes::Refusal{.reason = *reason};
  }
  return std::nullopt;
}

bool TargetGate::violates(const ir::Model& model, const ir::Node& node, std::string_view id) {
  if (!constraints_) return false;
  if (id == target::kRunsOnCpu) {
    return !target_.portable && !is_trifling(node) && target_.support(model, node).kind == target::Support::Kind::OnCpu;
  }
  if (id == target::kIrVersionTooNew) {
    return std::ranges::count(target_.too_new(model), target::TooNew::Kind::IrVersion, &target::TooNew::kind) > 0;
  }
  return std::ranges::any_of(target_.hazards(model, node), [&](const Hazard& hazard) {
    if (hazard.constraint->id != id) return false;
    return hazard.condition.always() || (!demanded_.empty() && demanded_.contains({node.label(), std::string(id)}));
  });
}

}  // namespace onnxvet::commands
