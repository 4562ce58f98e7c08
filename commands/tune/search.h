#pragma once

#include <chrono>
#include <set>

#include "commands/tune/ledger.h"
#include "commands/tune/menu.h"
#include "commands/tune/round.h"

namespace onnxvet::commands::tuning {

// What the search works with. All must outlive it.
struct Workshop {
  const Situation& situation;
  Forms& forms;
  Workers& workers;
  Workloads& workloads;
  Judge& judge;
  Ledger& ledger;

  const OptimizeOptions& options() const { return situation.options.optimize; }
  void tell(const std::string& progress) const;
};

// Climbs from the original, in rounds. A round's sessions open and are judged side by side, and are then timed in turns
// with nothing else running. The fastest right one leads the next round. A change that lost is settled. One that won,
// but not on the way to the new leader, is tried again on top of that.
class Search {
 public:
  using Clock = std::chrono::steady_clock;

  // `width` is the number of trials in a round.
  Search(const Workshop& workshop, size_t width, std::optional<Clock::time_point> deadline)
      : shop_(workshop), width_(width), deadline_(deadline) {}

  // Returns why no starting point gave a right result, if so.
  std::optional<Setback> run();

  const std::shared_ptr<Entrant>& start() const { return start_; }
  const std::shared_ptr<Entrant>& leader() const { return leader_; }
  // Between the start and the leader, the latest first.
  const std::deque<Candidate>& former_leaders() const { return former_leaders_; }
  bool reached_time_limit() const { return reached_time_limit_; }

 private:
  std::optional<Setback> open_from(const std::vector<Choice>& starting_point, const std::vector<Choice>& levers);
  void add_refinements();
  void offer_unless_idle(std::span<const Choice> choices);
  bool changes_nothing(const Choice& choice, const Candidate& changed, const Candidate& parent) const;
  bool is_out_of_time() const { return deadline_ && Clock::now() >= *deadline_; }

  void prepare(Round& round);
  void enter(Trial& trial, const Candidate* parent) const;
  void time(Round& round);
  void settle(const Round& round);
  void keep(const Round& round, const Trial& trial);
  // Returns it if it deserves another trial.
  std::optional<Change> pass_over(const Round& round, size_t index);
  std::optional<Change> after_setback(const Round& round, const Trial& trial);

  const Workshop& shop_;
  size_t width_;
  std::optional<Clock::time_point> deadline_;
  std::deque<Change> queue_;
  std::set<std::string> offered_;
  std::vector<SharedForm> drafted_ahead_;  // of the next round's trials, so that they are not forgotten
  bool wants_refinements_ = true;          // the leader has a form for which none were offered
  std::shared_ptr<Entrant> start_;
  std::shared_ptr<Entrant> leader_;
  Candidate leading_;  // the leader's, and a CUDA graph if that is still wished for
  std::deque<Candidate> former_leaders_;
  std::vector<double> lead_;  // for each workload, the leader's time over the start's
  size_t trials_ = 0;
  bool reached_time_limit_ = false;
};

}  // namespace onnxvet::commands::tuning
