#include "target/spec.h"

#include <algorithm>

#include "support/text.h"
#include "target/ort/loading.h"
#include "target/ort/way_to_a_kernel.h"

namespace onnxvet::target {

bool Spec::has_domain(std::string_view domain) const {
  return domain.empty() || std::ranges::find(domains, domain) != domains.end();
}

std::vector<TooNew> Spec::too_new(const ir::Model& model) const { return too_new_for(stack.ort, model); }

Support Spec::support(const ir::Model& model, const ir::Node& node) const {
  if (kernels == Provider::Cpu) return support_on_cpu(model, node, stack.ort);
  return support_with_fallback(model, node, stack.ort, declines ? declines(model, node, stack) : std::nullopt);
}

bool Spec::has_kernel(std::string_view op, int64_t opset, const std::vector<ir::DType>& inputs) const {
  Signature signature{std::string(op), opset};
  for (const ir::DType dtype : inputs) signature.inputs.emplace_back(Signature::Operand{dtype});
  return !kernels || find_kernel(*kernels, stack.ort, signature);
}

std::optional<std::string> Spec::way_to_a_kernel(const ir::Model& model, const ir::Node& node) const {
  return kernels ? target::way_to_a_kernel(*kernels, stack.ort, signature_of(model, node)) : std::nullopt;
}

std::vector<Hazard> Spec::hazards(const ir::Model& model, const ir::Node& node, const ir::Value* result) const {
  if (!constraints.has_rows_for(node)) return {};
  const Support::Kind kind = support(model, node).kind;
  Scope placed = Scope::Everywhere;  // where no kernel runs it, no kernel's limits hold
  if (kind == Support::Kind::Kernel) placed = Scope::Provider;
  if (kind == Support::Kind::OnCpu) placed = Scope::CpuFallback;
  if (kind == Support::Kind::Expanded) placed = Scope::Expanded;
  return constraints.hazards({node, stack, model.opset(), result ? result : node.output()}, placed);
}

std::optional<std::string> Spec::why_slower(const ir::Model& model, const ir::Node& node) const {
  const std::string op = node.qualified_op();
  for (const SlowFusion& row : slow_fusions) {
    if (row.op == op && row.ort.contains(stack.ort)) return std::string(row.reason);
  }
  if (portable) return std::nullopt;
  const Support how = support(model, node);
  if (how.kind == Support::Kind::OnCpu)
    return text("the {} provider would run it on the CPU: {}", provider, how.reason);
  if (how.kind != Support::Kind::Expanded) return std::nullopt;
  return text("ONNX Runtime {} would expand it into the nodes that define it: {}", to_string(stack.ort), how.reason);
}

const ExecutorPlan* Spec::deployed() const {
  const auto found = std::ranges::find_if(executors, &ExecutorPlan::optimize);
  return found == executors.end() ? nullptr : &*found;
}

}  // namespace onnxvet::target
