#include "commands/optimize/blame.h"

#include <algorithm>

#include "commands/optimize/routes.h"
#include "ir/copy.h"

namespace onnxvet::commands {
namespace {

Blame blame_for(size_t entry, const validate::Mismatch& mismatch) {
  return {entry, mismatch.reason, mismatch.failure ? validate::fault_of(*mismatch.failure) : std::nullopt};
}

}  // namespace

std::vector<FragmentAudit::PatchId> FragmentAudit::ids_of(const Attempt& attempt) {
  std::unordered_map<std::string_view, size_t> counts;
  std::vector<PatchId> ids;
  ids.reserve(attempt.journal.applied.size());
  for (const passes::Entry& entry : attempt.journal.applied) ids.emplace_back(entry.key, counts[entry.key]++);
  return ids;
}

std::vector<Blame> FragmentAudit::audit(const Attempt& attempt) {
  const std::vector<PatchId> ids = ids_of(attempt);
  std::vector<size_t> entries;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (attempt.traces[i].fragments && !errors_.contains(ids[i])) entries.push_back(i);
  }
  if (entries.empty()) return {};
  if (!executor_) executor_ = validator_.fragment_executor();
  auto routes = routes_by_label(validator_.original(), validator_.baseline().routes);
  std::map<const validate::Route*, std::vector<size_t>> by_route;
  for (const size_t entry : entries) by_route[routes[attempt.traces[entry].site]].push_back(entry);

  std::vector<Blame> blames;
  for (const auto& [route, own_entries] : by_route) {
    const auto outcomes = run_alone(attempt, own_entries, route);
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const auto& [error, fault, failure] = outcomes[i];
      errors_[ids[own_entries[i]]] = error;
      if (fault) blames.push_back({own_entries[i], *fault, failure ? validate::fault_of(*failure) : std::nullopt});
    }
  }
  std::ranges::sort(blames, {}, &Blame::entry);
  return blames;
}

std::vector<validate::FragmentOutcome> FragmentAudit::run_alone(const Attempt& attempt, std::span<const size_t> entries,
                                                                const validate::Route* route) const {
  std::vector<validate::FragmentPair> pairs;
  for (const size_t entry : entries) {
    const passes::Fragments& fragments = *attempt.traces[entry].fragments;
    pairs.push_back({&fragments.before, &fragments.after});
  }
  const auto inputs = route ? validate::FragmentInputs(*executor_, unfolded_along(*route, validator_.original()),
                                                       &route->inputs, pairs, options_.seed)
                            : validate::FragmentInputs(*executor_, validator_.original(), validator_.first_case(),
                                                       pairs, options_.seed);
  return validate::check_fragments(*executor_, pairs, inputs, options_.tolerance);
}

std::vector<std::optional<double>> FragmentAudit::errors(const Attempt& attempt) const {
  std::vector<std::optional<double>> errors;
  for (const PatchId& id : ids_of(attempt)) {
    const auto found = errors_.find(id);
    errors.push_back(found == errors_.end() ? std::nullopt : found->second);
  }
  return errors;
}

std::vector<Blame> blame_probes(const Attempt& attempt, const std::vector<validate::Mismatch>& mismatches) {
  std::vector<Blame> blames;
  for (const validate::Mismatch& mismatch : mismatches) {
    if (!mismatch.failure || mismatch.failure->kind != runtime::Failure::Kind::Probe) continue;
    const auto author = attempt.authors.find(validate::find_node(attempt.model, mismatch.failure->node));
    if (author != attempt.authors.end()) blames.push_back(blame_for(author->second, mismatch));
  }
  return blames;
}

std::optional<Blame> bisect(const Attempt& attempt, const validate::Mismatch& mismatch, Rewriter& rewriter,
                            const validate::Validator& validator) {
  const auto mismatch_with_first = [&](size_t patches) {
    return validator.recheck(mismatch, rewriter.rewrite(ir::copy_model(validator.original()), patches).model);
  };
  // The first `good` patches pass, and the first `bad` do not.
  size_t good = 0;
  size_t bad = attempt.journal.applied.size();
  validate::Mismatch earliest = mismatch;
  while (bad - good > 1) {
    const size_t middle = good + ((bad - good) / 2);
    std::optional<validate::Mismatch> found = mismatch_with_first(middle);
    (found ? bad : good) = middle;
    if (found) earliest = std::move(*found);
  }
  if (bad == 0 || (good == 0 && mismatch_with_first(0))) return std::nullopt;
  return blame_for(good, earliest);
}

}  // namespace onnxvet::commands
