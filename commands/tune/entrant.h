#pragma once

#include "commands/tune/choices.h"
#include "commands/tune/judge.h"
#include "commands/tune/workers.h"

namespace onnxvet::commands::tuning {

// Why a candidate is passed over.
struct Setback {
  Tuning::Choice::Outcome outcome;
  std::string reason;
  std::optional<runtime::Failure::Kind> failure = {};
};
Setback setback_for(const runtime::Failure& failure);

// A candidate in the very session that it stands for, in a worker of its own, with its results judged.
class Entrant {
 public:
  enum class Graph : uint8_t {
    Required,
    IfItWorks,  // where the session is wrong or fails with a CUDA graph, it goes without
  };
  // `workers` must outlive it.
  Entrant(Candidate candidate, SharedForm form, Workers& workers, Judge& judge, Graph graph);
  ~Entrant() { close(); }
  Entrant(const Entrant&) = delete;
  Entrant& operator=(const Entrant&) = delete;

  const Candidate& candidate() const { return candidate_; }
  const SharedForm& form() const { return form_; }
  const SessionSettings& settings() const { return settings_; }
  const std::optional<Setback>& setback() const { return setback_; }
  // Why it has no CUDA graph, although the candidate asks for one.
  const std::optional<Setback>& graph_setback() const { return graph_setback_; }
  const validate::Agreement& agreement() const { return agreement_; }

  // These two are for one without a setback.
  Timed timed() const { return {session_.get(), &*form_->model, feeds_}; }
  std::string device() const { return worker_->backend->device(); }
  void set_back(Setback setback);

 private:
  void open(Judge& judge);
  void close();

  Candidate candidate_;
  SharedForm form_;
  Workers& workers_;
  SessionSettings settings_;
  std::vector<runtime::Feeds> feeds_;
  std::optional<validate::Executor> worker_;
  std::unique_ptr<runtime::Session> session_;
  std::optional<Setback> setback_;
  std::optional<Setback> graph_setback_;
  validate::Agreement agreement_;
};

}  // namespace onnxvet::commands::tuning
