#include "commands/check/observe.h"

#include <array>

#include "commands/check/predict.h"
#include "ir/infer/inference.h"
#include "target/registry.h"
#include "validate/outcome.h"

namespace onnxvet::commands {
namespace {

using validate::Recipe;
using validate::Symptom;

// GPU kernels have their own faults at the smallest sizes, and at real ones.
constexpr std::array<Recipe, 3> kSizesForGpu{{{Recipe::Scale::One}, {Recipe::Scale::Tiny}, {Recipe::Scale::Usual}}};

void add_refusals(validate::Baseline& baseline, const validate::Executors& executors) {
  for (const auto& [inputs, failure] : baseline.refused) {
    if (validate::is_inconclusive(failure) || failure.kind == runtime::Failure::Kind::TimedOut) continue;
    baseline.symptoms.push_back(validate::symptom_on(executors, 0, Symptom::Kind::Fails, inputs, failure));
  }
}

Problems problems_of(const validate::Baseline& baseline, const ir::Model& model) {
  Problems problems;
  if (baseline.symptoms.empty()) return problems;
  const ir::Model flat = inlined_copy(model);
  ir::Inference(flat).infer_model();
  for (const Symptom& symptom : baseline.symptoms) {
    Problem& problem = problems.emplace_back(problem_seen(symptom, flat));
    if (symptom.kind != Symptom::Kind::Fails || symptom.on_gpu || baseline.cases.empty()) continue;
    problem.fix =
        "The model runs with other inputs. If it is meant to take these, the exporter has probably fixed a size that "
        "is declared dynamic: export it again, with an example whose dynamic axes are all over 1.";
  }
  return problems;
}

}  // namespace

Observation observe_model(const ir::Model& model, const CheckOptions& options) {
  const validate::Executors executors =
      validate::start_executors(options.run, target::spec_for(options.target, options.deployment));
  const validate::InputPlan plan(model, options.run);
  const bool has_gpu = !executors.all.empty() && executors.all.back().on_gpu();
  validate::Baseline baseline =
      validate::run_baseline(model, executors, plan, options.run, has_gpu ? kSizesForGpu : std::span<const Recipe>());
  add_refusals(baseline, executors);
  const double tolerance = validate::tolerances_for(model, model, options.run, true).relative;
  const Verdict verdict = validate::verdict_on_original(executors, baseline, tolerance);
  return {verdict, validate::meets_requirement(verdict, options.run), problems_of(baseline, model),
          std::move(baseline.cases), std::move(baseline.refused)};
}

}  // namespace onnxvet::commands
