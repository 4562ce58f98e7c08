#include "commands/tune/ledger.h"

#include <algorithm>

namespace onnxvet::commands::tuning {

void Ledger::write(Tuning::Choice entry) {
  const auto old = std::ranges::find(entries_, entry.name, &Tuning::Choice::name);
  (old == entries_.end() ? entries_.emplace_back() : *old) = std::move(entry);
}

// The second time follows from the ratio, which is taken turn by turn and so is steadier than two medians.
void Ledger::write(const std::string& name, Outcome outcome, const Laps& without, const Laps& with,
                   std::string reason) {
  Tuning::Choice entry{name, outcome, std::move(reason), medians_of(without), ratio_of(with, without).by_workload};
  for (size_t i = 0; i < entry.after_ms.size(); ++i) entry.after_ms[i] *= entry.before_ms[i];
  write(std::move(entry));
}

std::vector<Tuning::Choice> Ledger::close(const Entrant& winner, const std::string& why_not) && {
  if (winner.graph_setback()) write(kCudaGraph, *winner.graph_setback());
  for (Tuning::Choice& entry : entries_) {
    const bool is_in =
        entry.name == kCudaGraph ? winner.settings().uses_cuda_graph() : winner.candidate().find(entry.name) != nullptr;
    if (is_in == (entry.outcome == Outcome::Kept)) continue;
    entry = {entry.name, is_in ? Outcome::Kept : Outcome::NoGain, is_in ? "it came with a later choice" : why_not};
  }
  return std::move(entries_);
}

}  // namespace onnxvet::commands::tuning
