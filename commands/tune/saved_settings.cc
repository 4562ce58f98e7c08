#include "commands/tune/saved_settings.h"

#include "commands/common/session_file.h"
#include "commands/tune/entrant.h"
#include "ir/copy.h"
#include "support/text.h"
#include "validate/executors.h"

namespace onnxvet::commands::tuning {
namespace {

using runtime::BackendKind;

std::optional<std::string> why_not_here(BackendKind kind, const CheckOptions& options) {
  const RunOptions& run = options.run;
  if (kind == BackendKind::OrtCpu)
    return options.target == Target::OrtCpu ? std::nullopt : std::optional("they are for --target ort-cpu");
  if (options.target == Target::OrtCpu) return "they are for --target ort-cuda";
  if (run.device == Device::Cpu || run.backend == BackendChoice::OrtCpu || run.backend == BackendChoice::Cuda)
    return "they are for --backend ort-cuda";
  return runtime::why_unavailable(kind, run.ort_library);
}

std::optional<Setback> try_session(const ir::Model& model, const SessionFile& file, BackendKind kind, RunOptions run,
                                   std::vector<Gap>& gaps) {
  use_tuned_inputs(file, run);
  Workers workers(kind, run, 1);
  const validate::Executor reference = validate::start_executor(run.cpu_reference ? BackendKind::OrtCpu : kind, run);
  const Workloads workloads({reference, model}, run, false);
  if (workloads.cases().empty())
    return Setback{Tuning::Choice::Outcome::NotTried, validate::describe(workloads.refused().front().failure)};
  gaps = workloads.gaps();
  Judge judge({reference, model}, workloads, workers, run, std::nullopt);
  const auto form = std::make_shared<const Form>(Form{.model = ir::copy_model(model)});
  const Candidate candidate = Candidate().with({.name = file.path, .settings = file.settings});
  return Entrant(candidate, form, workers, judge, Entrant::Graph::Required).setback();
}

}  // namespace

void check_saved_settings(const ModelSource& source, const ir::Model& model, const CheckOptions& options,
                          Report& report) {
  const std::optional<SessionFile> file = read_session_file(source, report.notes);
  if (!file) return;
  const BackendKind kind = file->for_gpu ? BackendKind::OrtCuda : BackendKind::OrtCpu;
  const std::optional<std::string> obstacle = why_not_here(kind, options);
  std::vector<Gap> gaps;
  const std::optional<Setback> setback = obstacle ? Setback{Tuning::Choice::Outcome::NotTried, *obstacle}
                                                  : try_session(model, *file, kind, options.run, gaps);
  if (!setback) {
    report.notes.push_back(text("it also runs, with the same values, in the session of {}", file->path));
    for (const Gap& gap : gaps) report.notes.push_back("not covered in that session: " + gap.what);
  } else if (setback->outcome == Tuning::Choice::Outcome::NotTried ||
             (setback->failure && validate::is_inconclusive({*setback->failure}))) {
    report.notes.push_back(text("the settings in {} were not checked: {}", file->path, setback->reason));
  } else {
    report.findings.insert(report.findings.begin(),
                           {.id = "session-settings",
                            .cause = text("With the settings in {}, the model {}: {}", file->path,
                                          setback->failure ? "fails" : "gives other values", setback->reason),
                            .fix = "Run `onnxvet tune` again on this machine, or delete that file.",
                            .evidence = text("seen on {}", runtime::name_of(kind))});
  }
}

}  // namespace onnxvet::commands::tuning
