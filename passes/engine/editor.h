#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/engine/decline_log.h"
#include "passes/engine/driver.h"
#include "passes/engine/names.h"
#include "passes/engine/plan.h"
#include "passes/engine/premises.h"

namespace onnxvet::passes {

// Decides on each answer of a rule, applies what passes, and keeps the journal.
class Editor {
 public:
  Editor(ir::Model& model, const DriverOptions& options, Context& context);

  // Where a rule answered: at a match, or (with no nodes) for a whole graph.
  struct Site {
    const Rule& rule;
    const ir::Graph& graph;
    const std::vector<const Node*>& nodes;
  };
  // The new nodes, if a patch was applied.
  std::optional<std::vector<Node*>> consider(const Site& site, Rewrite& rewrite);
  void explain(const Site& site, const std::string& reason);
  // Returns whether the model changed.
  bool transform(const Rule& rule);

  bool wants_explanations() const { return !options_.explain.empty(); }
  bool stopped() const { return options_.stop_after && applied_.size() >= *options_.stop_after; }
  size_t applied_count() const { return applied_.size(); }
  Journal finish() &&;

 private:
  std::optional<Declined> veto(const Proposal& proposal, const Plan& plan);
  void reject(const Site& site, Declined declined);
  bool is_explained(const Site& site) const;

  ir::Model& model_;
  const DriverOptions& options_;
  Context& context_;
  Premises premises_;
  Names names_;
  Tally repeats_;  // by key
  std::vector<Entry> applied_;
  DeclineLog rejected_;
  DeclineLog explained_;
};

}  // namespace onnxvet::passes
