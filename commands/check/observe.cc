#include "commands/check/observe.h"

#include <algorithm>
#include <array>

#include "commands/check/our_fault.h"
#include "commands/check/overflow.h"
#include "commands/check/pin_down.h"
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

// The reference gives each value a buffer of its own, and so runs at sizes that contradict the shapes in the file. A
// session that shares buffers refuses those on any provider.
bool is_no_size_of_the_model(const Symptom& symptom, const ir::Model& model, const validate::Executor& reference) {
  if (!symptom.on_gpu || symptom.kind != Symptom::Kind::Fails || symptom.inputs.from_user || reference.on_gpu())
    return false;
  const validate::Executor deployed{reference.kind, reference.backend, {.optimize = true}};
  const std::optional<runtime::Failure> failure = deployed.run(model, std::span(&symptom.inputs, 1)).failure;
  return failure && failure->kind == runtime::Failure::Kind::Failed;
}

// Leaves out the smallest of those sizes for as long as the model does not take them.
validate::Baseline run_at_sizes_for_gpu(const ir::Model& model, const validate::Executors& executors,
                                        const validate::InputPlan& plan, const RunOptions& options) {
  const auto is_ours = [&](const Symptom& symptom) {
    return is_no_size_of_the_model(symptom, model, executors.all.front());
  };
  for (std::span<const Recipe> sizes = kSizesForGpu;; sizes = sizes.subspan(1)) {
    validate::Baseline baseline = validate::run_baseline(model, executors, plan, options, {.sizes = sizes});
    if (sizes.size() == 1 || std::ranges::none_of(baseline.symptoms, is_ours)) return baseline;
  }
}

// Those that our own inputs may have caused are given back, as notes.
Problems add_refusals(validate::Baseline& baseline, const validate::Executors& executors, const ir::Model& flat,
                      const target::Spec& target, Counting counting) {
  Problems excused;
  for (const validate::RefusedCase& refused : baseline.refused) {
    if (validate::is_inconclusive(refused.failure) || refused.failure.kind == runtime::Failure::Kind::TimedOut)
      continue;
    Symptom symptom = validate::symptom_on(executors, 0, Symptom::Kind::Fails, refused.inputs, refused.failure);
    const Problem problem = problem_seen(symptom, pin_down(symptom, flat, executors));
    const auto excuse = counting == Counting::AnyFailure
                            ? std::nullopt
                            : why_not_the_models_fault(problem, flat, !baseline.cases.empty(), target);
    if (excuse) {
      excused.emplace_back(problem).excuse_as_note(*excuse);
    } else {
      baseline.symptoms.push_back(std::move(symptom));
    }
  }
  return excused;
}

Problems problems_of(const validate::Baseline& baseline, const validate::Executors& executors, const ir::Model& flat) {
  Problems problems;
  for (const Symptom& symptom : baseline.symptoms) {
    Problem& problem = problems.emplace_back(problem_seen(symptom, pin_down(symptom, flat, executors)));
    if (symptom.kind != Symptom::Kind::Fails || symptom.on_gpu || baseline.cases.empty()) continue;
    if (executors.all[symptom.executor].options.optimize && symptom.failure.kind != runtime::Failure::Kind::Failed) {
      problem.fix = "It runs without ONNX Runtime's own optimizations: lower the session's graph_optimization_level.";
      continue;
    }
    problem.fix =
        "The model runs with other inputs. If it is meant to take these, the exporter has probably fixed a size that "
        "is declared dynamic: export it again, with an example whose dynamic axes are all over 1.";
  }
  return problems;
}

}  // namespace

Observation observe_model(const ir::Model& model, const CheckOptions& options, Counting counting) {
  const target::Spec target = target::spec_for(options.target, options.deployment);
  const validate::Executors executors = validate::start_executors(options.run, target);
  const validate::InputPlan plan(model, options.run);
  const bool has_gpu = !executors.all.empty() && executors.all.back().on_gpu();
  validate::Baseline baseline = has_gpu ? run_at_sizes_for_gpu(model, executors, plan, options.run)
                                        : validate::run_baseline(model, executors, plan, options.run);
  ir::Model flat;
  if (!baseline.symptoms.empty() || !baseline.refused.empty()) {
    flat = inlined_copy(model);
    ir::Inference(flat).infer_model();
  }
  Problems excused = add_refusals(baseline, executors, flat, target, counting);
  const double tolerance = validate::tolerances_for(model, model, options.run, true).relative;
  Verdict verdict = validate::verdict_on_original(executors, baseline, tolerance);
  if (baseline.cases.empty() && !excused.empty()) verdict = {.reason = excused.front().excuse};
  const bool requirement_met = validate::meets_requirement(verdict, options.run);
  Problems overflows;
  if (target.on_gpu && counting == Counting::ModelsFaults && !executors.all.empty())
    overflows = find_hidden_overflow(model, baseline, executors.all.front());
  return {std::move(verdict), requirement_met,           problems_of(baseline, executors, flat),
          std::move(excused), std::move(baseline.cases), std::move(overflows)};
}

}  // namespace onnxvet::commands
