#include <sched.h>

#include <algorithm>
#include <cmath>

#include "commands/common/models.h"
#include "commands/common/release.h"
#include "commands/common/result_writer.h"
#include "commands/common/session_file.h"
#include "commands/common/stage.h"
#include "commands/optimize/precision/options.h"
#include "commands/optimize/steps.h"
#include "commands/tune/winner.h"
#include "ir/io/io.h"
#include "passes/attention/rules.h"
#include "support/error.h"
#include "support/file.h"
#include "target/registry.h"
#include "validate/executors.h"

namespace onnxvet {
namespace {

using namespace commands;
using namespace commands::tuning;
using runtime::BackendKind;
using Status = Verdict::Status;

constexpr size_t kLeastWidth = 4;
constexpr size_t kMostWidth = 12;
// Of the weights of a round's sessions together.
constexpr uint64_t kMostBytes = uint64_t{8} << 30;

size_t trials_in_a_round(const ir::Model& model) {
  cpu_set_t cores;
  const size_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::clamp<size_t>(kMostBytes / (ir::encoded_size(model) + 1), 1,
                            std::clamp(count * 3 / 4, kLeastWidth, kMostWidth));
}

void require_usable(const TuneOptions& options, const target::Spec& target, const std::string& output_path) {
  const RunOptions& run = options.optimize.run;
  if (!target.deployed() || !target.deployed()->provider.empty())
    fail("tune measures on a runtime, so --target must be ort-cuda or ort-cpu");
  if (target.on_gpu && (run.device == Device::Cpu || run.backend == BackendChoice::OrtCpu))
    fail("the target ort-cuda is timed on a GPU; to tune for the CPU, pass --target ort-cpu");
  if (!target.on_gpu && validate::demands_gpu(run))
    fail("the target ort-cpu is timed on the CPU; to tune for a GPU, pass --target ort-cuda");
  if (options.time_limit_seconds && !(*options.time_limit_seconds > 0)) fail("the time limit must be above 0");
  if (is_stream(output_path)) fail("tune writes a second file beside OUT, so {} will not do", output_path);
  if (output_path.ends_with(".onnxtxt"))
    fail("tune writes a model for ONNX Runtime, which reads no text: write a .onnx file");
  require_model_path(output_path);
  require_writable(session_file_for(output_path));
}

// The session's verdict, with what the validation of the rewrites adds to it.
Verdict verdict_on(const Winner& winner, const Workloads& workloads, BackendKind kind, const std::string& device) {
  const Verdict& rewrites = winner.form->report.verdict;
  const validate::Agreement& agreement = winner.entrant->agreement();
  Verdict verdict{
      .status = agreement.has_evidence() ? Status::Verified : Status::NotChecked,
      .reason = agreement.has_evidence() ? "" : "no output proves anything; give real inputs with --test-data",
      .backend = runtime::name_of(kind),
      .device = device,
      .on_gpu = kind != BackendKind::OrtCpu,
      .fragments_checked = rewrites.fragments_checked,
      .outputs = agreement.outputs,
      .not_covered = rewrites.not_covered};
  for (const Gap& gap : workloads.gaps()) {
    if (std::ranges::count(verdict.not_covered, gap.what, &Gap::what) == 0) verdict.not_covered.push_back(gap);
  }
  for (const validate::TestCase& inputs : workloads.cases()) verdict.test_shapes.push_back(inputs.shapes);
  for (const OutputVerdict& output : agreement.outputs) {
    verdict.largest_error = std::max(verdict.largest_error.value_or(0), output.largest_error);
    verdict.noise_floor = std::max(verdict.noise_floor, output.noise_floor);
    if (std::isfinite(output.tolerance)) verdict.tolerance = std::max(verdict.tolerance.value_or(0), output.tolerance);
  }
  return verdict;
}

// With --half-io the stopwatch decides what the caller must pass.
void note_types_of_ports(Report& report) {
  constexpr size_t kMostNamed = 4;
  const auto element_type = [](const ModelSummary::Port& port) { return port.type.substr(0, port.type.find('[')); };
  std::vector<std::string> changed;
  for (const auto ports : {&ModelSummary::inputs, &ModelSummary::outputs}) {
    const auto& old_ports = report.before.*ports;
    for (const ModelSummary::Port& port : (*report.after).*ports) {
      const auto old = std::ranges::find(old_ports, port.name, &ModelSummary::Port::name);
      if (old != old_ports.end() && element_type(*old) != element_type(port)) changed.push_back(port.name);
    }
  }
  const size_t count = changed.size();
  if (count > kMostNamed) {
    changed.resize(kMostNamed);
    changed.emplace_back("...");
  }
  report.notes.push_back(count == 0 ? "the inputs and outputs keep their types, in spite of --half-io"
                                    : text("{} of the inputs and outputs turned {}: {}", count, report.precision->type,
                                           join(changed, ", ")));
}

// One call of `tune`.
class Tuner {
 public:
  Tuner(const ModelSource& source, TuneOptions options, const target::Spec& target, TuneReport& report)
      : options_(std::move(options)),
        kind_(target.deployed()->backend),
        report_(report),
        edited_(load_edited(source, options_.optimize, report)),
        forms_(original_, options_.optimize) {}

  void tune_into(const std::string& path) {
    if (edited_.rows) limit_by_rows(*edited_.rows, options_.optimize, report_);
    if (report_.verdict.status == Status::Failed || !report_.requirement_met) return;
    if (const auto why = runtime::why_unavailable(kind_, run().ort_library)) {
      forms_.draft({});  // bad options are still errors
      return give_up(*why + "; to tune for the CPU, pass --target ort-cpu");
    }
    const ResultWriter writer(original_, run());
    const size_t width = trials_in_a_round(original_);
    Workers workers(kind_, run(), width + 2);
    std::future<SharedForm> drafting;
    if (options_.optimize.fuse != Fuse::Measured)
      drafting = std::async(std::launch::async, [&] { return forms_.draft({}); });
    const validate::Executor reference =
        validate::start_executor(run().cpu_reference ? BackendKind::OrtCpu : kind_, run());
    std::optional<Stage> stage(std::in_place, "running the original", report_, run());
    Workloads workloads({reference, original_}, run(), options_.varying_shapes);
    if (drafting.valid()) drafting.get();
    stage.reset();
    if (!heed_refusals(workloads)) return;
    if (options_.optimize.fuse == Fuse::Measured) measure_fusions();

    const Situation situation{options_, kind_ != BackendKind::OrtCpu, workloads.growing_cache()};
    Judge judge({reference, original_}, workloads, workers, run(), options_.optimize.error_budget);
    Ledger ledger;
    const std::optional<Winner> winner = find_winner({situation, forms_, workers, workloads, judge, ledger}, width);
    if (!winner) return;
    stage.emplace("saving", report_, run());
    const auto write_settings = [&] { write_session_file(path, *report_.tuning, run(), workloads.full_masks()); };
    if (writer.write(*winner->form->model, path, {.external_data = options_.optimize.external_data}, report_,
                     write_settings)) {
      report_.tuning->settings_path = session_file_for(path);
      if (options_.optimize.half_io) note_types_of_ports(report_);
    }
  }

 private:
  const RunOptions& run() const { return options_.optimize.run; }

  void give_up(std::string why) {
    report_.verdict = {.reason = std::move(why)};
    report_.requirement_met = false;
  }

  void give_up(const Setback& setback) {
    if (setback.failure && validate::is_inconclusive({*setback.failure})) return give_up(setback.reason);
    report_.verdict = {.status = Status::Failed,
                       .reason = text("no session that was tried is right, not even a default one: {}; `onnxvet check` "
                                      "may tell why",
                                      setback.reason),
                       .backend = runtime::name_of(kind_),
                       .on_gpu = kind_ != BackendKind::OrtCpu};
  }

  // Returns whether there is anything to time.
  bool heed_refusals(const Workloads& workloads) {
    for (const auto& [inputs, failure] : workloads.refused()) {
      const std::string refusal =
          text("the original does not run{}: {}", inputs.shapes.empty() ? "" : " with " + inputs.shapes,
               validate::describe(failure));
      if (workloads.cases().empty()) {
        give_up(refusal + "; if the inputs are at fault, give --test-shape, --test-range or --test-data");
        if (!inputs.shapes.empty()) report_.verdict.test_shapes = {inputs.shapes};
        return false;
      }
      report_.notes.push_back(refusal);
    }
    if (workloads.plan().users_cases().empty() && has_dynamic_axis())
      report_.notes.emplace_back("the shapes are a guess; name those of your deployment with --dim or --test-shape");
    if (workloads.has_untimed_branch()) {
      report_.notes.push_back(
          text("the model has a branch that is checked, but not timed: the times are for {}; --test-range or "
               "--test-data picks the branch",
               workloads.describe().front().shapes));
    }
    return true;
  }

  bool has_dynamic_axis() const {
    return std::ranges::any_of(original_.graph->required_inputs(), [](const ir::Value* input) {
      return !input->declared || !input->declared->shape ||
             !std::ranges::all_of(*input->declared->shape, &ir::DeclaredDim::is_fixed);
    });
  }

  // Each distinct fusion is timed once, and the search starts from those that pay.
  void measure_fusions() {
    const Stage stage("timing fusions", report_, run());
    const SharedForm measured = forms_.measured();
    given_flags_.push_back({"fuse", "always"});
    options_.optimize.fuse = Fuse::Always;
    for (const Rejection& rejection : measured->report.rejections) {
      if (rejection.by != Rejection::By::Cost) continue;
      given_flags_.push_back({"reject", rejection.key});
      options_.optimize.reject.push_back(rejection.key);
    }
  }

  std::optional<Winner> find_winner(const Workshop& shop, size_t width) {
    Search search(shop, width, deadline());
    std::optional<Stage> stage(std::in_place, "searching", report_, run());
    if (const std::optional<Setback> setback = search.run()) {
      give_up(*setback);
      return std::nullopt;
    }
    stage.emplace("validating", report_, run());
    shop.workers.keep_idle(1);
    try {
      Winner winner = confirm_winner(shop, search);
      describe(winner, shop, search);
      return report_.requirement_met ? std::optional(std::move(winner)) : std::nullopt;
    } catch (const runtime::BackendError& error) {
      give_up(setback_for(error.failure));
      return std::nullopt;
    }
  }

  std::optional<Search::Clock::time_point> deadline() const {
    if (!options_.time_limit_seconds) return std::nullopt;
    const std::chrono::duration<double> limit(std::min(*options_.time_limit_seconds, kLongestLimitSeconds));
    return began_ + std::chrono::duration_cast<Search::Clock::duration>(limit);
  }

  void describe(const Winner& winner, const Workshop& shop, const Search& search) {
    Report rewritten = winner.form->report;
    rewritten.notes.insert(rewritten.notes.begin(), report_.notes.begin(), report_.notes.end());
    std::tie(rewritten.command, rewritten.before, rewritten.seconds) =
        std::tie(report_.command, report_.before, report_.seconds);
    static_cast<Report&>(report_) = std::move(rewritten);
    if (!winner.why_not_the_leader.empty())
      report_.notes.push_back("the search's fastest candidate was passed over: " + winner.why_not_the_leader);
    const bool skips_masks =
        std::ranges::count(report_.rewrites, passes::attention::kUnpaddedRule, &RewriteRecord::rule) > 0;
    if (skips_masks && !shop.workloads.full_masks().empty()) {
      report_.notes.emplace_back(
          "the times are for texts without padding, and a padded batch takes a slower kernel; to tune for such "
          "batches, give the mask a --test-range of 0,1");
    }
    if (shop.workloads.ran_out_of_sizes())
      report_.notes.emplace_back("the model takes few sizes, so some of the times for new sizes are of a repeated one");

    const bool is_leader = winner.why_not_the_leader.empty();
    Tuning& tuning = report_.tuning.emplace(Tuning{
        .provider = shop.situation.on_gpu ? kCudaProvider : kCpuProvider,
        .device = winner.entrant->device(),
        .settings = winner.entrant->settings(),
        .workloads = shop.workloads.describe(),
        .choices = std::move(shop.ledger)
                       .close(*winner.entrant, is_leader ? "another choice took its place" : winner.why_not_the_leader),
        .flags = given_flags_,
        .varying_shapes = options_.varying_shapes,
        .reached_time_limit = search.reached_time_limit()});
    for (const Flags& flags : {winner.form->flags, winner.form->findings()})
      tuning.flags.insert(tuning.flags.end(), flags.begin(), flags.end());
    const bool began_with_original = !search.start()->candidate().find(kRewrites);
    for (size_t i = 0; i < tuning.workloads.size(); ++i) {
      if (began_with_original) tuning.workloads[i].before_ms = medians_of(winner.laps_of_start)[i];
      tuning.workloads[i].after_ms = medians_of(winner.laps)[i];
    }
    report_.verdict = verdict_on(winner, shop.workloads, kind_, tuning.device);
    if (report_.precision) {
      report_.precision->error.reset();
      for (const OutputVerdict& output : report_.verdict.outputs)
        report_.precision->error = std::max(report_.precision->error, output.l2_error);
    }
    report_.requirement_met = validate::meets_requirement(report_.verdict, run());
    if (edited_.rows) limit_by_rows(*edited_.rows, options_.optimize, report_);
  }

  static constexpr double kLongestLimitSeconds = 1e7;

  Search::Clock::time_point began_ = Search::Clock::now();
  TuneOptions options_;
  BackendKind kind_;
  TuneReport& report_;
  Original edited_;
  const ir::Model& original_ = edited_.model;
  Forms forms_;
  Flags given_flags_;
};

}  // namespace

TuneReport tune(const ModelSource& model, const std::string& output_path, const TuneOptions& given) {
  TuneOptions options = given;
  options.optimize = with_release(given.optimize);
  const target::Spec target = target::spec_for(options.optimize.target, options.optimize.deployment);
  require_usable(options, target, output_path);
  options.optimize = with_precision(options.optimize, target);
  TuneReport report{{.command = "tune", .target = target.name, .ort_version = options.optimize.deployment.ort_version}};
  Tuner(model, std::move(options), target, report).tune_into(output_path);
  return report;
}

}  // namespace onnxvet
