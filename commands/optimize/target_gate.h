#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "onnxvet/options.h"
#include "passes/engine/context.h"
#include "target/spec.h"

namespace onnxvet::commands {

// Refuses a patch that adds a node which the target does not load, a hazard or, with Fuse::Faster, a slower node.
// A hazard that shows only on an empty tensor passes, as an assumption of its patch.
// Tells the repair rules where to fire. One gate may serve several runs of the driver.
class TargetGate : public passes::Gate {
 public:
  // Reads `fuse`, `constraints` and `fp16` of the options. The target must outlive it.
  TargetGate(const target::Spec& target, const OptimizeOptions& options);

  std::optional<passes::Refusal> judge(const passes::Proposal& proposal) override;
  bool violates(const ir::Model& model, const ir::Node& node, std::string_view id) override;

  // Has a hazard repaired that depends on sizes, because a test shape meets its condition.
  void demand_repair(std::string node_label, std::string id) {
    demanded_.emplace(std::move(node_label), std::move(id));
  }

 private:
  std::optional<passes::Refusal> judge_kernels(const passes::Proposal& proposal) const;
  std::optional<passes::Refusal> judge_hazards(const passes::Proposal& proposal) const;
  std::optional<passes::Refusal> judge_cost(const passes::Proposal& proposal) const;

  const target::Spec& target_;
  bool constraints_;
  bool only_faster_;
  bool will_convert_;  // to half precision
  std::set<std::pair<std::string, std::string>> demanded_;
};

}  // namespace onnxvet::commands
