#include "commands/tune/entrant.h"

#include <utility>

#include "support/text.h"

namespace onnxvet::commands::tuning {
namespace {

using Outcome = Tuning::Choice::Outcome;
using runtime::Failure;

}  // namespace

Setback setback_for(const Failure& failure) { return {Outcome::Failed, validate::describe(failure), failure.kind}; }

Entrant::Entrant(Candidate candidate, SharedForm form, Workers& workers, Judge& judge, Graph graph)
    : candidate_(std::move(candidate)),
      form_(std::move(form)),
      workers_(workers),
      settings_(candidate_.settings()),
      feeds_(judge.feeds_for(*form_->model)) {
  open(judge);
  if (!setback_ || graph == Graph::Required || !settings_.uses_cuda_graph()) return;
  if (setback_->failure == Failure::Kind::OutOfMemory) return;
  graph_setback_ = std::exchange(setback_, std::nullopt);
  settings_.provider_options.erase(SessionSettings::kCudaGraph);
  open(judge);
}

void Entrant::open(Judge& judge) {
  worker_ = workers_.take();
  // ONNX Runtime's defaults, but for the settings.
  worker_->options = {.tf32 = true, .optimize = true, .time_copies = false, .settings = settings_};
  try {
    session_ = worker_->backend->open(*form_->model, worker_->options);
    agreement_ = judge.judge({*worker_, *form_->model}, *session_, feeds_, form_->report.precision.has_value());
    if (agreement_.difference)
      set_back({Outcome::Wrong, text("{}, with {}", *agreement_.difference, judge.shapes_of(agreement_.case_index))});
  } catch (const runtime::BackendError& error) {
    set_back(setback_for(error.failure));
  }
}

void Entrant::set_back(Setback setback) {
  setback_ = std::move(setback);
  close();
}

// A run that fails may leave a capture open, and a wrong one may have written anywhere.
void Entrant::close() {
  session_.reset();
  const bool is_sound = !setback_ || setback_->failure == Failure::Kind::Refused;
  if (worker_) workers_.give_back(*std::exchange(worker_, std::nullopt), is_sound);
}

}  // namespace onnxvet::commands::tuning
