#include "validate/coverage/goal.h"

#include <algorithm>
#include <utility>

#include "validate/outputs/blanks.h"

namespace onnxvet::validate {

CoverageGoal::CoverageGoal(Side side, const ir::Model* other, const RunOptions& options)
    : model_(side.model),
      tolerances_(tolerances_for(side.model, other ? *other : side.model, options, false)),
      own_(side),
      // A second model may differ anywhere. A coarser type or an absolute tolerance is not meant for large values.
      wants_extremes_(other && !options.absolute_tolerance && coarsest_type(*other) == coarsest_type(side.model)) {
  if (other) other_.emplace(Side{side.executor, *other});
}

bool CoverageGoal::take(const TestCase& inputs) {
  const bool is_news = own_.take_last_run();
  if (std::exchange(took_a_case_, true) && is_news) needs_several_cases_ = true;
  const std::set<const ir::Graph*> subgraphs = own_.subgraphs_of_last_run();
  if (!std::ranges::includes(subgraphs_, subgraphs)) routes_.push_back({inputs, subgraphs});
  subgraphs_.insert(subgraphs.begin(), subgraphs.end());
  if (!other_ || other_->is_complete()) return is_news;
  try {
    other_->run(inputs.feeds);
  } catch (const runtime::BackendError&) {
    return true;  // only the other model fails, which the comparison is to see
  }
  return other_->take_last_run() || is_news;
}

std::vector<Given> CoverageGoal::hints() const {
  std::vector<Given> all = own_.hints();
  if (other_) std::ranges::move(other_->hints(), std::back_inserter(all));
  return all;
}

size_t CoverageGoal::count_blank(const FoundCases& found) const {
  return model_.graph->outputs().size() - std::ranges::count(blanks(found.cases, found.results), "");
}

std::vector<std::string> CoverageGoal::blanks(std::span<const TestCase> cases,
                                              std::span<const runtime::RunResult> results) const {
  return find_blank_outputs(model_, cases, results, tolerances_);
}

}  // namespace onnxvet::validate
