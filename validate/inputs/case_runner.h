#pragma once

#include <functional>
#include <set>

#include "ir/infer/requirements.h"
#include "validate/inputs/test_cases.h"

namespace onnxvet::validate {

struct RefusedCase {
  TestCase inputs;
  runtime::Failure failure;
};

// Throws BackendError for inputs that the model does not accept.
using Run = std::function<runtime::RunResult(const runtime::Feeds&)>;

// A case that ran, and how it was made.
struct AcceptedCase {
  TestCase inputs;
  runtime::RunResult result;
  Recipe recipe;
  Style style;
  Given given;
};

// Finds sizes and values that a model accepts, by trying them.
class CaseRunner {
 public:
  // Both must outlive it. `budget` multiplies what a run may cost.
  CaseRunner(const InputPlan& plan, const Run& run, double budget = 1) : plan_(plan), run_(run), budget_(budget) {}

  // Begins the search for another case, which gets other values and none of these sizes.
  void start_case(std::set<Shapes> not_again = {});
  // Tries one recipe, at sizes that are halved until a run is cheap enough.
  std::optional<AcceptedCase> attempt(Recipe recipe, Style style, const Given& given);
  // Tries every scale and way to tie the axes, beginning with those of `first`.
  std::optional<AcceptedCase> any_recipe(const Recipe& first, Style style, const Given& given);

  // The first failure since `start_case`.
  const std::optional<RefusedCase>& refusal() const { return refusal_; }
  // Other sizes or values cannot get past it.
  bool is_hopeless() const { return hopeless_; }
  size_t attempts() const { return attempts_; }

 private:
  Shapes sizes_for(const Recipe& recipe, const Given& given);
  std::optional<Shapes> affordable_sizes(Recipe& recipe, const Given& given);
  std::optional<AcceptedCase> try_scales(const Recipe& first, Style style, const Given& given);
  std::optional<AcceptedCase> run(const Shapes& sizes, const Recipe& recipe, Style style, const Given& given);

  const InputPlan& plan_;
  const Run& run_;
  double budget_;
  bool is_thrifty_ = true;
  std::optional<ir::SizeRequirements> demands_;
  uint64_t case_number_ = UINT64_MAX;
  size_t attempts_ = 0;
  std::set<Shapes> tried_;
  std::optional<RefusedCase> refusal_;
  bool hopeless_ = false;
};

}  // namespace onnxvet::validate
