#include "target/ort/loading.h"

#include <algorithm>

#include "ir/ops/traits.h"
#include "ir/schema/schema.h"

namespace onnxvet::target {
namespace {

using Kind = Support::Kind;

constexpr std::string_view kMlDomain = "ai.onnx.ml";
// What ONNX Runtime's own schemas define by other nodes.
constexpr std::string_view kContribFunctions = "com.microsoft.Gelu|com.microsoft.FastGelu|com.microsoft.QuickGelu";

// Any other node is a constant, a call, or one for a library of custom operators.
bool is_for_a_provider(const ir::Model& model, const ir::Node& node, Version release) {
  if (node.is("Constant") || model.function_called_by(node)) return false;
  if (node.domain == ir::kMicrosoftDomain) return true;
  // Where the opset is too new, that is all that can be said.
  if (node.domain == kMlDomain) return model.opset(kMlDomain) <= release_for(release).ml_opset;
  if (!node.domain.empty() || model.opset() > release_for(release).opset) return false;
  // ONNX's schemas come last, since registering them takes as long as a small model's whole run.
  return has_any_kernel(node.op, model.opset()) || ir::find_schema(node.op, model.opset());
}

bool has_unknown_type(const ir::Node& node) {
  return std::ranges::any_of(node.inputs(),
                             [](const ir::Value* input) { return input && input->dtype() == ir::DType::Undefined; });
}

bool is_defined_by_nodes(const ir::Model& model, const ir::Node& node) {
  if (!node.domain.empty()) return ir::is_any(node, kContribFunctions);
  // That definition holds a subgraph, and cannot be had here.
  return node.is("SequenceMap") || ir::standard_definition(node, model.opset());
}

}  // namespace

std::vector<TooNew> too_new_for(Version release, const ir::Model& model) {
  if (release > newest_release()) return {};
  const Release& limits = release_for(release);
  std::vector<TooNew> all{
      {TooNew::Kind::Opset, "", model.opset(), limits.opset},
      {TooNew::Kind::Opset, std::string(kMlDomain), model.opset(kMlDomain), limits.ml_opset},
      {TooNew::Kind::IrVersion, "", model.ir_version, limits.ir_version},
  };
  std::erase_if(all, [](const TooNew& number) { return number.found <= number.highest; });
  return all;
}

// The runtime tries these in turn: a kernel, the operator's definition, and for float16 a float32 kernel between Casts.
Support support_on_cpu(const ir::Model& model, const ir::Node& node, Version release) {
  if (!is_for_a_provider(model, node, release)) return {};
  if (node.domain == ir::kMicrosoftDomain) {
    if (std::optional<std::string> why = why_unknown_to(release, node)) return {Kind::Missing, std::move(*why)};
  }
  const Signature signature = signature_of(model, node);
  if (find_kernel(Provider::Cpu, release, signature)) return {};
  std::string reason = why_no_kernel(Provider::Cpu, release, signature);
  if (is_defined_by_nodes(model, node)) return {Kind::Expanded, std::move(reason)};
  if (find_kernel(Provider::Cpu, release, signature.retyped(ir::DType::Float16, ir::DType::Float32))) return {};
  if (node.domain.empty() && has_unknown_type(node)) return {};  // its definition may depend on the type
  return {Kind::Missing, std::move(reason)};
}

Support support_with_fallback(const ir::Model& model, const ir::Node& node, Version release,
                              std::optional<std::string> declined) {
  if (!is_for_a_provider(model, node, release)) return {};
  if (node.domain == ir::kMicrosoftDomain) {
    if (std::optional<std::string> why = why_unknown_to(release, node)) return {Kind::Missing, std::move(*why)};
  }
  if (!declined) return {};
  const Support fallback = support_on_cpu(model, node, release);
  return {fallback.kind == Kind::Kernel ? Kind::OnCpu : fallback.kind, std::move(*declined)};
}

}  // namespace onnxvet::target
