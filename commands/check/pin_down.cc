#include "commands/check/pin_down.h"

#include "commands/common/problem.h"
#include "ir/copy.h"
#include "support/text.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::commands {

const ir::Node* pin_down(const validate::Symptom& symptom, const ir::Model& flat,
                         const validate::Executors& executors) {
  const ir::Node* named = node_named_by(symptom, flat);
  if (named || symptom.op().empty() || symptom.kind == validate::Symptom::Kind::Differs) return named;

  const ir::Model numbered = ir::copy_model(flat);
  const std::vector<ir::Node*> nodes = validate::all_nodes(flat);
  std::map<std::string, const ir::Node*> by_number;
  for (ir::Node* copy : validate::all_nodes(numbered)) {
    copy->name = text("node {}", by_number.size());
    by_number.emplace(copy->name, nodes[by_number.size()]);
  }
  const validate::Runs runs = executors.all[symptom.executor].run(numbered, {&symptom.inputs, 1});
  for (const runtime::Failure& failure :
       runs.failure ? std::vector{*runs.failure} : runs.results.front().probe_failures) {
    const bool is_same = failure.op == symptom.op() && failure.call == symptom.failure.call;
    if (is_same && by_number.contains(failure.node)) return by_number.at(failure.node);
  }
  return nullptr;
}

}  // namespace onnxvet::commands
