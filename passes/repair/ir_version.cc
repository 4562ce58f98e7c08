#include <algorithm>

#include "ir/ops/versions.h"
#include "passes/opset/convert.h"
#include "passes/repair/repair.h"
#include "target/spec.h"

namespace onnxvet::passes::repair {
namespace {

// Exporters stamp a model with their library's newest IR version, whatever it holds.
bool lower_ir_version(ir::Model& model, Context& context) {
  const Node* any = model.graph->first();
  // Of a version that we do not know, we cannot tell what the model needs.
  if (!any || model.ir_version > ir::kNewestIrVersion) return false;
  if (!context.gate().violates(model, *any, target::kIrVersionTooNew)) return false;
  const std::vector<target::TooNew> too_new = context.target().too_new(model);
  const auto stamp = std::ranges::find(too_new, target::TooNew::Kind::IrVersion, &target::TooNew::kind);
  if (stamp == too_new.end()) return false;
  opset::settle_ir_version(model);
  const bool fits = model.ir_version <= stamp->highest;
  model.ir_version = fits ? stamp->highest : stamp->found;
  return fits;
}

}  // namespace

Rule ir_version_repair() {
  return {.name = "repair/ir-version",
          .summary = "Lowers an IR version that the release does not load, and that the model does not need",
          .phase = Phase::Repair,
          .transform = lower_ir_version};
}

}  // namespace onnxvet::passes::repair
