#include "commands/tune/winner.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::commands::tuning {
namespace {

// The second is for a winner that the first finds slower, or cannot time well.
constexpr Workloads::Effort kEfforts[] = {{.turns = 15, .turn_ms = 10}, {.turns = 45, .turn_ms = 10}};

bool is_slower(const Laps& laps, const Laps& other) {
  const std::vector<double> own = medians_of(laps);
  const std::vector<double> others = medians_of(other);
  double product = 1;
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i] > (1 + kLeastNoise) * others[i]) return true;
    product *= own[i] / others[i];
  }
  return product > 1;
}

std::shared_ptr<Entrant> enter(const Workshop& shop, const Candidate& candidate, SharedForm form) {
  return std::make_shared<Entrant>(candidate, std::move(form), shop.workers, shop.judge, Entrant::Graph::IfItWorks);
}

// Returns why it cannot win, or fills in the rest of `finalist`.
std::optional<std::string> confirm(const Workshop& shop, const Entrant& start, Winner& finalist) {
  const bool is_start = finalist.entrant.get() == &start;
  const SharedForm draft = finalist.entrant->form();
  finalist.form = draft->report.rewrites.empty() ? draft : shop.forms.validated(draft->flags, Forms::Depth::Quick);
  if (!finalist.form->model) return finalist.form->report.verdict.reason;
  // Validation may have taken a rewrite back, or kept more in float32.
  if (finalist.form->fingerprint != draft->fingerprint)
    finalist.entrant = enter(shop, finalist.entrant->candidate(), finalist.form);
  if (const std::optional<Setback>& setback = finalist.entrant->setback()) return setback->reason;

  shop.tell("timing the winner");
  // Without a CUDA graph the host's core sets the pace, and a shared one changes it for tenths of a second.
  const bool waits_for_host = shop.situation.on_gpu && !finalist.entrant->settings().uses_cuda_graph();
  for (const Workloads::Effort& effort : std::span(kEfforts).subspan(waits_for_host ? 1 : 0)) {
    std::vector<Timed> field{finalist.entrant->timed()};
    if (!is_start) field.insert(field.begin(), start.timed());
    shop.workloads.time(field, effort);
    if (field.front().failure) throw runtime::BackendError(*field.front().failure);
    if (field.back().failure) return validate::describe(*field.back().failure);
    finalist.laps = field.back().laps;
    finalist.laps_of_start = field.front().laps;
    if (!is_slower(finalist.laps, finalist.laps_of_start)) return std::nullopt;
  }
  return "a longer timing found it slower than the original";
}

}  // namespace

Winner confirm_winner(const Workshop& shop, const Search& search) {
  const Entrant& start = *search.start();
  Winner winner{search.leader()};
  const std::optional<std::string> why_not = confirm(shop, start, winner);
  if (!why_not) return winner;
  for (const Candidate& candidate : search.former_leaders()) {
    winner = {enter(shop, candidate, candidate.draft(shop.forms, shop.options())), {}, {}, {}, *why_not};
    if (!winner.entrant->setback() && !confirm(shop, start, winner)) return winner;
  }
  winner = {search.start(), {}, {}, {}, *why_not};
  if (const auto why = confirm(shop, start, winner)) throw runtime::BackendError({.message = *why});
  return winner;
}

}  // namespace onnxvet::commands::tuning
