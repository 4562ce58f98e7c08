#include <algorithm>

#include "commands/check/observe.h"
#include "commands/check/predict.h"
#include "commands/common/models.h"
#include "commands/common/release.h"
#include "commands/reduce/excerpt.h"
#include "commands/reduce/memory.h"
#include "commands/reduce/same_failure.h"
#include "commands/reduce/search.h"
#include "ir/copy.h"
#include "ir/edit/edit.h"
#include "ir/edit/input_names.h"
#include "ir/infer/inference.h"
#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "report/summary.h"
#include "support/error.h"
#include "support/file.h"
#include "support/text.h"
#include "target/registry.h"
#include "validate/executors.h"
#include "validate/inputs/users_shapes.h"

namespace onnxvet {
namespace {

using namespace commands;

// What is wrong with a model, and the inputs that show it.
struct Complaint {
  Problem problem;
  Shapes shapes;

  // Null for a problem that shows without a run.
  const validate::Symptom* symptom() const { return problem.symptoms.empty() ? nullptr : &problem.symptoms.front(); }
};

std::optional<Complaint> find_without_running(const ir::Model& model, const CheckOptions& options) {
  CheckOptions one = options;
  for (size_t i = 0; i <= options.run.test_shapes.size(); ++i) {
    const Shapes shapes = i == 0 ? Shapes() : options.run.test_shapes[i - 1];
    one.run.test_shapes.assign(i == 0 ? 0 : 1, shapes);
    for (const Problem& problem : predict_problems(model, one)) {
      // Runtimes take much that the checker refuses, so that is left to a run.
      if (problem.is_error() && problem.kind != Problem::Kind::InvalidModel) return Complaint{problem, shapes};
    }
  }
  return std::nullopt;
}

std::optional<Complaint> find_by_running(const ir::Model& model, const CheckOptions& options, Report& report) {
  const Observation observation = observe_model(model, options, Counting::AnyFailure);
  report.verdict = observation.verdict;
  report.requirement_met = observation.requirement_met;
  if (observation.problems.empty()) return std::nullopt;
  const Problem& problem = observation.problems.front();
  return Complaint{problem, problem.symptoms.front().inputs.sizes};
}

// Sizes for the dynamic axes at which a problem still stands. A contradiction between symbolic sizes needs every node
// that computes them, and one between numbers needs a single node.
Shapes sizes_that_show(const Problem& problem, const ir::Model& model, CheckOptions options) {
  options.run.test_shapes.clear();
  for (const auto& [batch, other] : {std::pair(1, 32), std::pair(2, 64), std::pair(3, 17)}) {
    Shapes shapes;
    for (const ir::Value* input : model.graph->required_inputs()) {
      if (!input->declared || input->declared->kind != ir::Kind::Tensor || !input->declared->shape) continue;
      ir::Ints& sizes = shapes[input->name];
      for (const ir::DeclaredDim& axis : *input->declared->shape) {
        const int64_t usual = sizes.empty() ? batch : other;
        sizes.push_back(axis.is_fixed() ? *axis.size : usual);
      }
    }
    ir::Model sized = ir::copy_model(model);
    ir::fix_input_shapes(sized, shapes);
    const Problems found = predict_problems(sized, options);
    const auto is_same = [&](const Problem& again) {
      return again.place.path == problem.place.path && is_same_failure(problem, again);
    };
    if (std::ranges::any_of(found, is_same)) return shapes;
  }
  return {};
}

// Makes and tries parts of a model.
class Reducer {
 public:
  Reducer(const ir::Model& model, const Complaint& complaint, CheckOptions options)
      : model_(model), complaint_(complaint), options_(std::move(options)) {
    // What the user said about inputs was said under names that a part no longer has.
    options_.run.test_shapes.clear();
    options_.run.test_ranges.clear();
    options_.run.test_data.clear();
    options_.run.test_inputs.clear();
    options_.run.output_tolerances.clear();
    const validate::Symptom* symptom = complaint.symptom();
    if (symptom && symptom->kind == validate::Symptom::Kind::Fails && !symptom->on_gpu)
      options_.run = {.device = Device::Cpu,
                      .ort_library = options_.run.ort_library,
                      .seed = options_.run.seed,
                      .timeout_seconds = options_.run.timeout_seconds};
    if (symptom) memory_.emplace(model, symptom->inputs.feeds, options_.run);
  }

  struct Result {
    ir::Model model;
    Problem problem;
  };

  std::optional<Result> reduce() {
    const ir::Node* suspect = node_at(complaint_.problem.place, model_);
    for (const Weights weights : {Weights::AsInputs, Weights::Generated}) {
      std::optional<Result> last_failing;
      find_failing_nodes(*model_.graph, suspect, [&](const Nodes& nodes) {
        std::optional<Result> result = attempt(nodes, weights);
        if (!result) return false;
        last_failing = std::move(result);
        return true;
      });
      if (last_failing) return last_failing;
    }
    return std::nullopt;
  }

 private:
  std::optional<Result> attempt(const Nodes& nodes, Weights weights) {
    ir::Model part = make_excerpt(model_, nodes, weights, [&](const ir::Value& value) {
      return memory_ ? memory_->recall(value) : std::nullopt;
    });
    const Problems problems = complaint_.symptom() ? observe_model(part, options_, Counting::AnyFailure).problems
                                                   : predict_problems(part, options_);
    for (const Problem& problem : problems) {
      if (is_same_failure(complaint_.problem, problem)) return Result{std::move(part), problem};
    }
    return std::nullopt;
  }

  const ir::Model& model_;
  const Complaint& complaint_;
  CheckOptions options_;
  std::optional<Memory> memory_;
};

}  // namespace

Report reduce(const ModelSource& model, const std::string& output_path, const CheckOptions& given) {
  CheckOptions options = with_release(given);
  require_model_path(output_path);
  if (same_file(model.path, output_path)) fail("cannot write {}: reduce would replace the model itself", output_path);
  const ir::Model loaded = load(model);
  // The pieces that are tried have other inputs and axes.
  options.run.test_shapes = validate::users_shapes(*loaded.graph, options.run);
  options.run.test_ranges = ir::by_input(*loaded.graph, options.run.test_ranges);
  options.run.dims.clear();
  Report report{.command = "reduce",
                .target = target::spec_for(options.target).name,
                .before = report::summarize(loaded, model.path),
                .ort_version = options.deployment.ort_version};
  ir::Model flat = inlined_copy(loaded);
  const bool must_run = options.run.require != Require::Nothing || validate::demands_gpu(options.run);
  std::optional<Complaint> complaint = must_run ? std::nullopt : find_without_running(flat, options);
  if (!complaint) complaint = find_by_running(flat, options, report);
  if (!complaint) {
    report.notes.emplace_back("The model does not fail here, so there is nothing to reduce.");
    return report;
  }

  if (!complaint->symptom() && complaint->shapes.empty()) {
    complaint->shapes = sizes_that_show(complaint->problem, flat, options);
  }
  ir::fix_input_shapes(flat, complaint->shapes);
  ir::Inference inference(flat);
  inference.infer_model();
  const std::optional<Reducer::Result> result = Reducer(flat, *complaint, options).reduce();
  report.findings = to_findings({complaint->problem});
  if (!complaint->symptom()) report.verdict.reason = "the failure shows without running the model";
  if (!result) {
    report.notes.emplace_back(
        "The failure goes away with generated weights and inputs, so nothing was written: it depends on their values.");
    return report;
  }
  report.after = report::summarize(result->model, output_path);
  report.after->bytes = ir::save_model(result->model, output_path);
  report.notes.push_back(
      text("The written model fails in the same way at '{}'. It keeps the operators, their attributes and "
           "shapes; its weights are generated or are inputs.",
           result->problem.place.path));
  return report;
}

}  // namespace onnxvet
