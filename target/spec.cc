#include "target/spec.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::target {

bool Spec::has_domain(std::string_view domain) const {
  return domain.empty() || std::ranges::find(domains, domain) != domains.end();
}

std::vector<Hazard> Spec::hazards(const ir::Model& model, const ir::Node& node, const ir::Value* result) const {
  if (!constraints.has_rows_for(node)) return {};
  const Scope placed = why_on_cpu(model, node) ? Scope::CpuFallback : Scope::Provider;
  return constraints.hazards({node, stack, model.opset(), result ? result : node.output()}, placed);
}

std::optional<std::string> Spec::why_on_cpu(const ir::Model& model, const ir::Node& node) const {
  return placement ? placement({node, stack, model.opset(), node.output()}) : std::nullopt;
}

std::optional<std::string> Spec::why_slower(const ir::Model& model, const ir::Node& node) const {
  const std::string op = node.qualified_op();
  for (const SlowFusion& row : slow_fusions) {
    if (row.op == op && row.ort.contains(stack.ort)) return std::string(row.reason);
  }
  if (node.domain.empty() || !has_domain(node.domain)) return std::nullopt;
  const std::optional<std::string> reason = why_on_cpu(model, node);
  return reason ? std::optional(text("the {} provider would run it on the CPU: {}", provider, *reason)) : std::nullopt;
}

const ExecutorPlan* Spec::deployed() const {
  const auto found = std::ranges::find_if(executors, &ExecutorPlan::optimize);
  return found == executors.end() ? nullptr : &*found;
}

}  // namespace onnxvet::target
