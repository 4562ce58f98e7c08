#pragma once

#include <deque>

#include "commands/tune/entrant.h"

// One round of the search: a tree of trials, each of which is its parent with one change. The leader is the root.
namespace onnxvet::commands::tuning {

// A change that waits for its trial.
struct Change {
  enum class Odds : uint8_t {
    Lever,  // expected to win
    Won,    // on a candidate that no longer leads
    Long,
  };
  Choice choice;
  Odds odds = Odds::Long;
  bool takes_back = false;  // the choice, which came in on the way to a gain without winning itself
  bool was_mended = false;
  bool was_doubted = false;

  Candidate apply_to(const Candidate& candidate) const;
  // After a trial that it did not win.
  bool deserves_second_trial(const Ratio& ratio) const;
  // The simpler model wins a tie.
  bool wins_ties() const { return takes_back || choice.name == kRewrites; }
};

struct Trial {
  Change change;
  size_t parent = 0;
  Candidate candidate;
  bool is_guess = false;  // its change has a trial of its own, so this one counts only if it leads
  std::shared_ptr<Entrant> entrant = {};
  std::optional<Setback> setback = {};
  bool changes_nothing = false;
  Laps laps = {};  // if it and all above it are right
};
using Round = std::vector<Trial>;

// Takes up to `width` changes off the queue. Those that should win are stacked, so that one round can gain them all.
// Places that are left go to pairs of its rules, which saves a round if both win.
Round plan_round(const Candidate& leader, std::deque<Change>& queue, size_t width);

// The trials below one that changes nothing, or whose CUDA graph they could do without, move up to its parent.
void skip_empty_steps(Round& round);

// Whether it is slower than the original at some workload. `lead` is the leader's time over the original's.
bool falls_behind(const Round& round, size_t trial, std::span<const double> lead);

// The trial that beats the earlier ones beyond the noise, or else the root.
size_t fastest(const Round& round, std::span<const double> lead);

}  // namespace onnxvet::commands::tuning
