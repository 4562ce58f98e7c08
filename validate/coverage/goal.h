#pragma once

#include "validate/coverage/coverage.h"
#include "validate/inputs/search.h"
#include "validate/tolerances.h"

namespace onnxvet::validate {

// A run that reached a subgraph which none had before.
struct Route {
  TestCase inputs;
  std::set<const ir::Graph*> subgraphs;  // all that it ran
};

// Every part of the model should run, and every output should prove something.
class CoverageGoal : public Goal {
 public:
  // `other` is a second model whose branches the cases should reach too, or null.
  CoverageGoal(Side side, const ir::Model* other, const RunOptions& options);

  runtime::RunResult run(const runtime::Feeds& feeds) { return own_.run(feeds); }

  bool take(const TestCase& inputs) override;
  std::vector<Given> hints() const override;
  bool wants_extremes() const override { return wants_extremes_; }
  size_t count_blank(const FoundCases& found) const override;

  std::vector<std::string> blanks(std::span<const TestCase> cases, std::span<const runtime::RunResult> results) const;
  const Coverage& own() const { return own_; }
  const std::optional<Coverage>& other() const { return other_; }
  const std::set<const ir::Graph*>& reached_subgraphs() const { return subgraphs_; }
  const std::vector<Route>& routes() const { return routes_; }
  // Whether a later case reached a part of the model that the first did not.
  bool needs_several_cases() const { return needs_several_cases_; }

 private:
  const ir::Model& model_;
  Tolerances tolerances_;
  Coverage own_;
  bool wants_extremes_;
  std::optional<Coverage> other_;
  std::vector<Route> routes_;
  std::set<const ir::Graph*> subgraphs_;  // of all routes
  bool took_a_case_ = false;
  bool needs_several_cases_ = false;
};

}  // namespace onnxvet::validate
