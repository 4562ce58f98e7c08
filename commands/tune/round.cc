#include "commands/tune/round.h"

#include <algorithm>

namespace onnxvet::commands::tuning {
namespace {

void add_guesses(Round& round, size_t width) {
  std::vector<size_t> rules;
  for (size_t i = 1, planned = round.size(); i < planned; ++i) {
    const Change change = round[i].change;
    if (change.odds != Change::Odds::Long || change.takes_back) continue;
    if (!change.choice.enables_rule() || !change.choice.group.empty()) continue;
    for (const size_t other : rules) {
      if (round.size() > width) return;
      round.push_back({change, other, change.apply_to(round[other].candidate), true});
    }
    rules.push_back(i);
  }
}

}  // namespace

Candidate Change::apply_to(const Candidate& candidate) const {
  return takes_back ? candidate.without(choice.name) : candidate.with(choice);
}

// Where launches are the cost, one process can be slower by half for seconds, which its turns do not show as scatter.
// That must not lose a lever that gains much elsewhere.
bool Change::deserves_second_trial(const Ratio& ratio) const {
  constexpr double kLargeGain = 0.2;
  return odds == Odds::Lever && !was_doubted && std::ranges::min(ratio.by_workload) < 1 - kLargeGain;
}

Round plan_round(const Candidate& leader, std::deque<Change>& queue, size_t width) {
  Round round{{.candidate = leader}};
  for (size_t top = 0; !queue.empty() && round.size() <= width; queue.pop_front()) {
    const Change& change = queue.front();
    const std::string& group = change.choice.group;
    const bool is_rival = top > 0 && !group.empty() && group == round[top].change.choice.group;
    const bool stacks = change.odds != Change::Odds::Long;
    const size_t parent = !stacks ? 0 : is_rival ? round[top].parent : top;
    if (stacks && !is_rival) top = round.size();
    round.push_back({change, parent, change.apply_to(round[parent].candidate)});
  }
  add_guesses(round, width);
  return round;
}

void skip_empty_steps(Round& round) {
  for (Trial& trial : round) {
    const Trial& parent = round[trial.parent];
    if (parent.changes_nothing || (parent.setback && parent.change.choice.name == kCudaGraph))
      trial.parent = parent.parent;
  }
}

bool falls_behind(const Round& round, size_t trial, std::span<const double> lead) {
  const Ratio ratio = ratio_of(round[trial].laps, round.front().laps);
  for (size_t i = 0; i < lead.size(); ++i) {
    if (ratio.by_workload[i] > 1 && lead[i] * ratio.by_workload[i] > 1 + ratio.noise) return true;
  }
  return false;
}

size_t fastest(const Round& round, std::span<const double> lead) {
  size_t best = 0;
  for (size_t i = 1; i < round.size(); ++i) {
    if (round[i].laps.empty() || falls_behind(round, i, lead)) continue;
    const Ratio ratio = ratio_of(round[i].laps, round[best].laps);
    if (ratio.wins() || (round[i].change.wins_ties() && round[i].parent == best && !ratio.loses())) best = i;
  }
  return best;
}

}  // namespace onnxvet::commands::tuning
