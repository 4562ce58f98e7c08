#include "commands/optimize/taken_branches.h"

#include "ir/copy.h"
#include "passes/engine/names.h"
#include "validate/prepare/inserter.h"
#include "validate/prepare/unfolded_branch.h"

namespace onnxvet::commands {

TakenBranches::TakenBranches(const ir::Model& original, const validate::CasesBySubgraph& cases) {
  if (cases.empty()) return;
  model_ = ir::copy_model(original);
  passes::assign_origins(model_);
  passes::Names().adopt(*model_.graph);
  const std::vector<ir::Node*> nodes = validate::all_nodes(original);
  const std::vector<ir::Node*> copies = validate::all_nodes(model_);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto taken = cases.find(&validate::outside_loops(nodes[i]->graph()));
    if (taken == cases.end() || !model_.graph->contains(copies[i]->graph())) continue;
    const ir::Graph* branch = &validate::outside_loops(copies[i]->graph());
    by_label_[copies[i]->label()] = branch;
    inputs_[branch] = &taken->second;
  }
}

const ir::Graph* TakenBranches::around(const std::string& label) const {
  const auto found = by_label_.find(label);
  return found == by_label_.end() ? nullptr : found->second;
}

}  // namespace onnxvet::commands
