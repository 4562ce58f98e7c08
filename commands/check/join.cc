#include "commands/check/join.h"

#include "commands/check/larger_sizes.h"
#include "commands/check/predict.h"
#include "commands/common/reproduction.h"
#include "target/registry.h"

namespace onnxvet::commands {
namespace {

// Whether the node takes indices, sizes or scales straight from the caller.
bool reads_parameters_from_input(const ir::Model& model, const std::string& label) {
  for (const ir::Value* input : model.graph->required_inputs()) {
    const bool is_integer = input->declared && ir::is_integer(input->declared->dtype);
    for (const auto& [reader, index] : input->uses()) {
      if (index > 0 && reader->label() == label && (is_integer || reader->is("Resize"))) return true;
    }
  }
  return false;
}

// Why it says nothing against the model that the reference ran none of the inputs.
std::optional<std::string> excuse_for(const Observation& observation, const ir::Model& model,
                                      const target::Spec& target) {
  if (!observation.cases.empty() || observation.refused.empty()) return std::nullopt;
  const auto& [inputs, failure] = observation.refused.front();
  if (failure.kind == runtime::Failure::Kind::Crashed && target.on_gpu) {
    return "the CPU provider crashed, which says nothing of the " + target.provider + " provider";
  }
  if (!inputs.from_user && reads_parameters_from_input(model, failure.node)) {
    return "the generated values may be at fault; give real inputs with --test-data";
  }
  return std::nullopt;
}

}  // namespace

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
  const std::optional<std::string> excuse = excuse_for(observation, model, target::spec_for(options.target));
  if (excuse) observation.verdict = {.status = Verdict::Status::NotChecked, .reason = *excuse};
  for (Problem& seen : observation.problems) {
    if (excuse && !seen.symptoms.front().on_gpu) seen.excuse_as_note(*excuse);
    join_with_predictions(std::move(seen), problems);
  }
  put_errors_first(problems);
  return {std::move(problems), std::move(observation.verdict), observation.requirement_met, runs};
}

}  // namespace onnxvet::commands
