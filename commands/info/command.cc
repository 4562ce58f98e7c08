#include "commands/common/models.h"
#include "onnxvet/onnxvet.h"
#include "passes/engine/rule.h"
#include "report/summary.h"

namespace onnxvet {

ModelSummary info(const ModelSource& model) { return report::summarize(commands::load(model), model.path); }

std::vector<RuleInfo> rules() {
  std::vector<RuleInfo> infos;
  for (const passes::Rule& rule : passes::builtin_rules()) {
    infos.push_back({rule.name, rule.summary, rule.on_by_default, !rule.domain.empty()});
  }
  return infos;
}

}  // namespace onnxvet
