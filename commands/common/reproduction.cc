#include "commands/common/reproduction.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::commands {
namespace {

using validate::Symptom;

bool has_same_effect(const Symptom& symptom, const Problem& predicted) {
  const bool foretells_wrong_values =
      predicted.hazard && predicted.hazard->constraint->effect == target::Constraint::Effect::WrongValues;
  return foretells_wrong_values == (symptom.kind == Symptom::Kind::Differs);
}

// What is wrong with the model itself shows on every provider. What a provider leaves to the CPU shows on both.
bool is_on_same_provider(const Symptom& symptom, const Problem& predicted) {
  if (!predicted.hazard || predicted.hazard->scope == target::Scope::CpuFallback ||
      predicted.hazard->scope == target::Scope::Everywhere)
    return true;
  return predicted.hazard->set->on_gpu == symptom.on_gpu;
}

// The message is the provider's own, and the constraint quotes it. A `|` parts several.
bool shows_listed_symptom(const runtime::Failure& failure, const Problem& predicted) {
  if (!predicted.hazard) return false;
  const std::string_view listed = predicted.hazard->constraint->symptom;
  if (failure.kind == runtime::Failure::Kind::Crashed) return failure.signal == listed;
  return std::ranges::any_of(
      split(listed, '|'), [&](const std::string& words) { return failure.message.find(words) != std::string::npos; });
}

}  // namespace

bool reproduces(const Problem& seen, const Problem& predicted) {
  if (predicted.kind == Problem::Kind::Seen || predicted.is_about_speed()) return false;
  const Symptom& symptom = seen.symptoms.front();
  if (!has_same_effect(symptom, predicted)) return false;
  if (predicted.prevents_loading() && symptom.node().empty())
    return symptom.failure.kind == runtime::Failure::Kind::Refused;
  const bool same_provider = is_on_same_provider(symptom, predicted);
  const bool same_symptom = shows_listed_symptom(symptom.failure, predicted);
  if (!seen.is_located) return symptom.op().empty() && same_provider && same_symptom;
  return seen.place.path == predicted.place.path && seen.place.op == predicted.place.op &&
         (same_provider || same_symptom);
}

void join_with_predictions(Problem seen, Problems& problems) {
  const auto foretold_it = [&](const Problem& predicted) {
    return predicted.is_error() && reproduces(seen, predicted);
  };
  const auto first = std::ranges::find_if(problems, foretold_it);
  const bool is_ambiguous =
      !seen.is_located && std::ranges::count_if(problems, foretold_it) > 1 && !first->prevents_loading();
  if (first == problems.end() || is_ambiguous) {
    problems.push_back(std::move(seen));
  } else {
    first->symptoms.push_back(std::move(seen.symptoms.front()));
  }
}

}  // namespace onnxvet::commands
