#include "commands/check/join.h"

#include "commands/check/larger_sizes.h"
#include "commands/check/predict.h"
#include "commands/common/reproduction.h"

namespace onnxvet::commands {

CheckResult check_model(const ir::Model& model, CheckOptions options) {
  Problems problems = predict_problems(model, options);
  Observation observation = observe_model(model, options);
  if (!options.run.test_data.empty() || !options.run.test_inputs.empty()) {
    for (const validate::TestCase& given : observation.cases) options.run.test_shapes.push_back(given.sizes);
    problems = predict_problems(model, options);
  }
  const bool runs = !observation.cases.empty();
  for (Problem& problem : problems) {
    if (runs && problem.kind == Problem::Kind::InvalidModel)
      problem.excuse_as_note("ONNX Runtime runs it all the same");
  }
  if (std::optional<Observation> retried = retry_at_larger_sizes(observation, model, options, problems)) {
    observation = std::move(*retried);
  }
  append(observation.problems, std::move(observation.excused));
  for (Problem& seen : observation.problems) join_with_predictions(std::move(seen), problems);
  append(problems, std::move(observation.overflows));
  put_errors_first(problems);
  return {std::move(problems), std::move(observation.verdict), observation.requirement_met, runs};
}

}  // namespace onnxvet::commands
