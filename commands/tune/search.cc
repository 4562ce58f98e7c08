#include "commands/tune/search.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnxvet/error.h"
#include "support/text.h"

namespace onnxvet::commands::tuning {
namespace {

using Outcome = Tuning::Choice::Outcome;
using Odds = Change::Odds;
using runtime::Failure;

constexpr Workloads::Effort kEffort{.turns = 9, .turn_ms = 4};
// Where a gain of this size is within the noise, further turns may show it to be real.
constexpr double kPromisingGain = 0.04;
constexpr int kMostFurtherTimings = 3;
constexpr const char* kOutOfTime = "the time limit was reached";

double geometric_mean(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return values.empty() ? 1 : std::exp(sum / static_cast<double>(values.size()));
}

}  // namespace

void Workshop::tell(const std::string& progress) const {
  if (options().run.progress) options().run.progress(progress);
}

std::optional<Setback> Search::run() {
  const SharedForm rewritten = Candidate().with({kRewrites}).draft(shop_.forms, shop_.options());
  std::vector<Tuning::Choice> left_out;
  const std::vector<Choice> levers = large_levers(shop_.situation, *rewritten, left_out);
  std::optional<Setback> first_setback;
  for (const std::vector<Choice>& point : starting_points(shop_.situation)) {
    const std::optional<Setback> setback = open_from(point, levers);
    if (!setback) {
      for (const Choice& choice : point)
        shop_.ledger.write({choice.name, Outcome::Kept, "the original in a default session: " + first_setback->reason});
      break;
    }
    if (!first_setback) first_setback = setback;
    if (setback->failure == Failure::Kind::Unavailable) break;
  }
  if (!start_) return first_setback;

  for (add_refinements(); !queue_.empty() && !is_out_of_time(); add_refinements()) {
    shop_.forms.forget_unused();
    shop_.workers.keep_idle(width_);
    Round round = plan_round(leading_, queue_, width_);
    round.front().entrant = leader_;
    prepare(round);
    drafted_ahead_.clear();
    time(round);
    if (round.front().setback) return round.front().setback;
    settle(round);
  }
  reached_time_limit_ = !queue_.empty();
  for (const Change& change : queue_) {
    if (!change.takes_back) shop_.ledger.write({change.choice.name, Outcome::NotTried, kOutOfTime});
  }
  for (Tuning::Choice& entry : left_out) shop_.ledger.write(std::move(entry));
  return std::nullopt;
}

// The starting point is opened with the first round, which is lost if it has a setback.
std::optional<Setback> Search::open_from(const std::vector<Choice>& starting_point, const std::vector<Choice>& levers) {
  leading_ = {};
  for (const Choice& choice : starting_point) leading_ = leading_.with(choice);
  queue_.clear();
  for (const Choice& lever : levers) {
    offered_.insert(lever.name);
    if (!leading_.find(lever.name)) queue_.push_back({lever, Odds::Lever});
  }
  Round round = plan_round(leading_, queue_, width_);
  prepare(round);
  time(round);
  if (const std::optional<Setback> setback = round.front().setback) {
    if (setback->failure != Failure::Kind::OutOfMemory || width_ == 1) return setback;
    round.clear();
    width_ = 1;
    shop_.workers.keep_idle(0);
    return open_from(starting_point, levers);
  }
  start_ = leader_ = round.front().entrant;
  lead_.assign(round.front().laps.size(), 1);
  settle(round);
  return std::nullopt;
}

// They wait for the levers, since what pays depends on those.
void Search::add_refinements() {
  if (!wants_refinements_ || std::ranges::count(queue_, Odds::Lever, &Change::odds) > 0) return;
  wants_refinements_ = false;
  const SharedForm form =
      leading_.find(kRewrites) ? leader_->form() : leading_.with({kRewrites}).draft(shop_.forms, shop_.options());
  std::vector<Choice> choices = refinements(shop_.situation, *form);
  std::erase_if(choices, [&](const Choice& choice) { return offered_.contains(choice.name); });
  for (size_t first = 0; first < choices.size(); first += width_) {
    offer_unless_idle(std::span(choices).subspan(first, std::min(width_, choices.size() - first)));
    shop_.forms.forget_unused();
  }
}

// Most rules that are off by default find nothing in a model, and would only take another's place in a round.
void Search::offer_unless_idle(std::span<const Choice> choices) {
  std::vector<SharedForm> drafts(choices.size());
  const auto is_idle = [&](size_t i) {
    if (is_out_of_time() || !choices[i].enables_rule()) return false;
    try {
      const Candidate changed = leading_.with(choices[i]);
      drafts[i] = changed.draft(shop_.forms, shop_.options());
      return changes_nothing(choices[i], changed, leading_);
    } catch (const Error&) {
      return false;  // its trial reports why
    }
  };
  std::vector<std::future<bool>> idle;
  idle.reserve(choices.size());
  for (size_t i = 0; i < choices.size(); ++i) idle.push_back(std::async(std::launch::async, is_idle, i));
  for (size_t i = 0; i < choices.size(); ++i) {
    if (idle[i].get() || !offered_.insert(choices[i].name).second) continue;
    queue_.push_back({choices[i]});
    if (queue_.size() <= width_) drafted_ahead_.push_back(drafts[i]);
  }
}

bool Search::changes_nothing(const Choice& choice, const Candidate& changed, const Candidate& parent) const {
  const SharedForm form = changed.draft(shop_.forms, shop_.options());
  const auto is_like = [&](const Candidate& other) {
    return other.settings() == changed.settings() &&
           other.draft(shop_.forms, shop_.options())->fingerprint == form->fingerprint;
  };
  // A choice of rules brings the rewrites along, which were tried by themselves.
  const bool brings_rewrites = choice.name != kRewrites && changed.find(kRewrites);
  return is_like(parent) || (brings_rewrites && is_like(parent.with({kRewrites})));
}

void Search::prepare(Round& round) {
  std::vector<std::string> names;
  for (const Trial& trial : std::span(round).subspan(1)) {
    if (!trial.is_guess) names.push_back(trial.change.choice.name);
  }
  shop_.tell(text("{:.2f} times as fast after {} of {} trials; trying {}", 1 / geometric_mean(lead_), trials_,
                  trials_ + names.size() + queue_.size(), join(names, ", ")));
  trials_ += names.size();
  std::vector<std::future<void>> pending;
  for (Trial& trial : round) {
    const Candidate* parent = &trial == round.data() ? nullptr : &round[trial.parent].candidate;
    if (!trial.entrant) pending.push_back(std::async(std::launch::async, [&, parent] { enter(trial, parent); }));
  }
  for (std::future<void>& one : pending) one.get();
  skip_empty_steps(round);
}

void Search::enter(Trial& trial, const Candidate* parent) const {
  const auto has_time = [&] {
    if (parent && is_out_of_time()) trial.setback = {Outcome::NotTried, kOutOfTime};
    return !trial.setback;
  };
  if (!has_time()) return;
  SharedForm form;
  try {
    form = trial.candidate.draft(shop_.forms, shop_.options());
    trial.changes_nothing = parent && changes_nothing(trial.change.choice, trial.candidate, *parent);
  } catch (const Error& error) {
    if (!parent) throw;
    trial.setback = {Outcome::Failed, error.what()};
  }
  if (trial.changes_nothing || !has_time()) return;
  const bool adds_graph = trial.change.choice.name == kCudaGraph;
  trial.entrant = std::make_shared<Entrant>(trial.candidate, form, shop_.workers, shop_.judge,
                                            adds_graph ? Entrant::Graph::Required : Entrant::Graph::IfItWorks);
  trial.setback = trial.entrant->setback();
}

void Search::time(Round& round) {
  std::vector<size_t> places;
  std::vector<Timed> field;
  for (size_t i = 0; i < round.size(); ++i) {
    const bool hangs_on_right_ones = i == 0 || std::ranges::count(places, round[i].parent) > 0;
    if (!round[i].entrant || round[i].setback || !hangs_on_right_ones) continue;
    places.push_back(i);
    field.push_back(round[i].entrant->timed());
  }
  if (field.empty() || (field.size() == 1 && start_)) return;
  shop_.workloads.time(field, kEffort);
  const auto is_in_doubt = [&](size_t i) {
    const Timed& parent = field[std::ranges::find(places, round[places[i]].parent) - places.begin()];
    if (field[i].failure || parent.failure) return false;
    const Ratio ratio = ratio_of(field[i].laps, parent.laps);
    return ratio.overall < 1 - kPromisingGain && !ratio.wins();
  };
  for (int more = 0; more < kMostFurtherTimings && !is_out_of_time(); ++more) {
    if (std::ranges::none_of(std::views::iota(size_t{1}, field.size()), is_in_doubt)) break;
    shop_.workloads.time(field, kEffort);
  }
  for (size_t i = 0; i < field.size(); ++i) {
    Trial& trial = round[places[i]];
    if (field[i].failure) {
      trial.setback = setback_for(*field[i].failure);
      trial.entrant->set_back(*trial.setback);
    } else if (i == 0 || !round[trial.parent].laps.empty()) {
      trial.laps = std::move(field[i].laps);
    }
  }
}

void Search::settle(const Round& round) {
  const size_t best = fastest(round, lead_);
  std::set<size_t> path{0};
  for (size_t i = best; i != 0; i = round[i].parent) path.insert(i);
  if (best != 0) {
    if (leader_ != start_) former_leaders_.push_front(leading_);
    leader_ = round[best].entrant;
    leading_ = round[best].candidate;
  }
  const auto is_void = [&](const Trial& trial) {
    const std::string& group = trial.change.choice.depends_on;
    const auto is_of_group = [&](size_t i) { return round[i].change.choice.group == group; };
    return !path.contains(trial.parent) || (!group.empty() && std::ranges::any_of(path, is_of_group));
  };
  const auto is_settled_elsewhere = [&](const Trial& trial) {
    const auto is_twin = [&](size_t i) { return round[i].change.choice.name == trial.change.choice.name; };
    return trial.is_guess || std::ranges::any_of(path, is_twin);
  };
  std::vector<Change> again;
  for (size_t i = 1; i < round.size(); ++i) {
    if (path.contains(i)) {
      keep(round, round[i]);
    } else if (is_settled_elsewhere(round[i])) {
      continue;
    } else if (is_void(round[i])) {
      again.push_back(round[i].change);
    } else if (std::optional<Change> change = pass_over(round, i)) {
      again.push_back(std::move(*change));
    }
  }
  // What is taken back stays at the front, where it meets the leader itself.
  queue_.insert(std::ranges::find(queue_, false, &Change::takes_back), again.begin(), again.end());
  if (best == 0) return;
  const Ratio gain = ratio_of(round[best].laps, round.front().laps);
  for (size_t i = 0; i < lead_.size(); ++i) lead_[i] *= gain.by_workload[i];
}

void Search::keep(const Round& round, const Trial& trial) {
  const Laps& before = round[trial.parent].laps;
  const Choice& choice = trial.change.choice;
  const Ratio ratio = ratio_of(trial.laps, before);
  if (trial.change.takes_back)
    return shop_.ledger.write(choice.name, ratio.wins() ? Outcome::Slower : Outcome::NoGain, trial.laps, before);
  shop_.ledger.write(choice.name, Outcome::Kept, before, trial.laps);
  if (choice.name == kRewrites || choice.group == kPrecision) wants_refinements_ = true;
  if (!ratio.wins() && choice.name != kRewrites) queue_.push_front({.choice = choice, .takes_back = true});
}

std::optional<Change> Search::pass_over(const Round& round, size_t index) {
  const Trial& trial = round[index];
  if (trial.changes_nothing) return std::nullopt;
  if (trial.setback) return after_setback(round, trial);
  Change change = trial.change;
  const Laps& before = round[trial.parent].laps;
  const Ratio ratio = ratio_of(trial.laps, before);
  const bool is_behind = falls_behind(round, index, lead_);
  const bool would_do = !is_behind && (ratio.wins() || (change.takes_back && !ratio.loses()));
  if (would_do && leader_ != round[trial.parent].entrant) {
    change.odds = change.takes_back ? Odds::Long : Odds::Won;
    return change;
  }
  if (!would_do && change.deserves_second_trial(ratio)) {
    change.was_doubted = true;
    return change;
  }
  if (change.takes_back) {
    shop_.ledger.write(change.choice.name, Outcome::Kept, trial.laps, before);
  } else if (is_behind && !ratio.loses()) {
    shop_.ledger.write(change.choice.name, Outcome::Slower, before, trial.laps, "than the original, at one shape");
  } else {
    shop_.ledger.write(change.choice.name, ratio.loses() ? Outcome::Slower : Outcome::NoGain, before, trial.laps);
  }
  return std::nullopt;
}

std::optional<Change> Search::after_setback(const Round& round, const Trial& trial) {
  Change change = trial.change;
  const Setback& setback = *trial.setback;
  if (setback.outcome == Outcome::NotTried) return change;
  if (setback.failure == Failure::Kind::OutOfMemory && round.size() > 2) {
    width_ = (round.size() - 1) / 2;
    return change;
  }
  if (change.takes_back) return std::nullopt;
  shop_.ledger.write(change.choice.name, setback);
  // Another form of the model may take one.
  if (change.choice.name == kCudaGraph) leading_ = leading_.with(change.choice);
  // A draft was never run. Validation may find the rewrite at fault, or what must stay in float32.
  const bool may_be_mended = change.choice.name == kRewrites || change.choice.group == kPrecision;
  if (!may_be_mended || change.was_mended || !trial.entrant || is_out_of_time()) return std::nullopt;
  const Flags findings = shop_.forms.validated(trial.entrant->form()->flags, Forms::Depth::Full)->findings();
  if (findings.empty()) return std::nullopt;
  change.choice.flags.insert(change.choice.flags.end(), findings.begin(), findings.end());
  change.was_mended = true;
  return change;
}

}  // namespace onnxvet::commands::tuning
