#pragma once

#include <functional>

#include "runtime/backend.h"
#include "validate/inputs/sizes.h"
#include "validate/inputs/values.h"

namespace onnxvet::validate {

struct TestCase {
  runtime::Feeds feeds;
  Shapes sizes;
  std::string shapes;  // "x:[2,3,45,51] y:[2]"
  bool from_user = false;
};

struct RefusedCase {
  TestCase inputs;
  runtime::Failure failure;
};

struct FoundCases {
  std::vector<TestCase> cases;
  std::vector<runtime::RunResult> results;  // one for each case
  // The user's cases that failed; a batch of several where a batch of one runs; or, if nothing ran, the first attempt.
  std::vector<RefusedCase> refused;
};

// The inputs to test a model with: the user's, or else seeded ones at sizes that the model accepts.
class InputPlan {
 public:
  // Throws Error for options that do not fit the model, which must outlive the plan.
  InputPlan(const ir::Model& model, const RunOptions& options);

  // `run` throws BackendError for inputs that the model does not accept.
  using Run = std::function<runtime::RunResult(const runtime::Feeds&)>;
  FoundCases find(const Run& run, size_t most_cases = SIZE_MAX) const;

  // One case for timing: the user's first, or sizes like those in real use.
  FoundCases find_usual(const Run& run) const;

  // Without running anything: the user's first case, or the likeliest sizes. Throws BackendError like `make`.
  TestCase guess() const;
  // Seeded values at the sizes of `recipe`. Throws BackendError for an input that cannot be generated.
  TestCase make(const Recipe& recipe) const;

 private:
  class Search;
  struct Given {
    Shapes shapes;
    runtime::Feeds feeds;
  };
  TestCase fill(Shapes sizes, Signs signs, const Given& given, uint64_t case_number) const;
  runtime::Datum generate(const ir::Value& input, Purpose purpose, const ir::Ints& dims, const Draw& draw) const;

  const ir::Model& model_;
  Sizer sizer_;
  std::vector<std::pair<const ir::Value*, Purpose>> inputs_;
  std::map<std::string, Range> ranges_;
  std::vector<Given> given_;
  uint64_t seed_;
  bool is_small_;
};

}  // namespace onnxvet::validate
