#include "commands/optimize/blame.h"

#include "ir/copy.h"

namespace onnxvet::commands {
namespace {

Blame blame_for(size_t entry, const validate::Objection& objection) {
  return {entry, objection.reason, objection.failure ? validate::fault_of(*objection.failure) : std::nullopt};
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
  std::vector<validate::FragmentPair> pairs;
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto& fragments = attempt.traces[i].fragments;
    if (!fragments || errors_.contains(ids[i])) continue;
    entries.push_back(i);
    pairs.push_back({&fragments->before, &fragments->after});
  }
  if (pairs.empty()) return {};
  if (!witness_) witness_ = referee_.fragment_witness();
  const validate::FragmentInputs inputs(*witness_, referee_.original(), referee_.first_case(), pairs, options_.seed);
  const auto outcomes = validate::check_fragments(*witness_, pairs, inputs, options_.tolerance);

  std::vector<Blame> blames;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const auto& [error, fault, failure] = outcomes[i];
    errors_[ids[entries[i]]] = error;
    if (fault) blames.push_back({entries[i], *fault, failure ? validate::fault_of(*failure) : std::nullopt});
  }
  return blames;
}

std::vector<std::optional<double>> FragmentAudit::errors(const Attempt& attempt) const {
  std::vector<std::optional<double>> errors;
  for (const PatchId& id : ids_of(attempt)) {
    const auto found = errors_.find(id);
    errors.push_back(found == errors_.end() ? std::nullopt : found->second);
  }
  return errors;
}

std::vector<Blame> blame_probes(const Attempt& attempt, const std::vector<validate::Objection>& objections) {
  std::vector<Blame> blames;
  for (const validate::Objection& objection : objections) {
    if (!objection.failure || objection.failure->kind != runtime::Failure::Kind::Probe) continue;
    const auto author = attempt.authors.find(validate::find_node(attempt.model, objection.failure->node));
    if (author != attempt.authors.end()) blames.push_back(blame_for(author->second, objection));
  }
  return blames;
}

std::optional<Blame> bisect(const Attempt& attempt, const validate::Objection& objection, Rewriter& rewriter,
                            const validate::Referee& referee) {
  const auto object_to_first = [&](size_t patches) {
    return referee.recheck(objection, rewriter.rewrite(ir::copy_model(referee.original()), patches).model);
  };
  // The first `good` patches pass, and the first `bad` do not.
  size_t good = 0;
  size_t bad = attempt.journal.applied.size();
  validate::Objection earliest = objection;
  while (bad - good > 1) {
    const size_t middle = good + ((bad - good) / 2);
    std::optional<validate::Objection> found = object_to_first(middle);
    (found ? bad : good) = middle;
    if (found) earliest = std::move(*found);
  }
  if (bad == 0 || (good == 0 && object_to_first(0))) return std::nullopt;
  return blame_for(good, earliest);
}

}  // namespace onnxvet::commands
