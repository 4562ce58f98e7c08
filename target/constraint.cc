#include "target/constraint.h"

#include "ir/ops/traits.h"
#include "support/text.h"
#include "target/guard.h"

namespace onnxvet::target {

std::string ConstraintSet::evidence_for(const Constraint& row, const Stack& stack) const {
  if (row.measured_on) return text("ONNX Runtime {}; measured on {}", to_string(row.ort), to_string(*row.measured_on));
  if (row.source.empty()) {
    return !release || stack.ort == *release ? method : text("{}; not run on {}", method, to_string(stack.ort));
  }
  std::vector<std::string> versions;
  if (const std::string ort = to_string(row.ort); !ort.empty()) versions.push_back("ONNX Runtime " + ort);
  if (const std::string cudnn = to_string(row.cudnn); !cudnn.empty()) versions.push_back("cuDNN " + cudnn);
  return text("{}; not run, read in {}", join(versions, ", "), row.source);
}

void ConstraintTable::add(const ConstraintSet& set, Scope scope, const Stack& stack) {
  for (const Constraint& row : set.rows) {
    if (!row.ort.contains(stack.ort) || !row.cudnn.contains(stack.cudnn)) continue;
    for (const std::string& op : ir::operators_in(row.operators)) by_operator_[op].push_back({&row, &set, scope});
  }
}

std::vector<Hazard> ConstraintTable::hazards(const Site& site, Scope placed) const {
  const auto rows = by_operator_.find(site.node.qualified_op());
  if (rows == by_operator_.end()) return {};
  std::vector<Hazard> found;
  for (Hazard hazard : rows->second) {
    if (hazard.scope != placed && hazard.scope != Scope::Everywhere) continue;
    hazard.condition = hazard.constraint->broken(site);
    if (!hazard.condition.never() && !is_guarded_against(site.node, hazard.condition))
      found.push_back(std::move(hazard));
  }
  return found;
}

}  // namespace onnxvet::target
