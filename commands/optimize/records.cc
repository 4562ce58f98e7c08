#include "commands/optimize/records.h"

#include <algorithm>
#include <map>
#include <set>

namespace onnxvet::commands {
namespace {

std::vector<std::string> labels_of(const std::vector<ir::Origin>& origins) {
  std::vector<std::string> labels;
  labels.reserve(origins.size());
  for (const ir::Origin& origin : origins) labels.push_back(*origin);
  return labels;
}

Rejection::By source_of(const passes::Declined& declined) {
  switch (declined.by) {
    case passes::Declined::By::Rule:
      return Rejection::By::Rule;
    case passes::Declined::By::Constraint:
      return Rejection::By::Constraint;
    case passes::Declined::By::Cost:
      return Rejection::By::Cost;
    default:
      return Rejection::By::User;
  }
}

Rejection rejection_of(const Attempt& attempt, const passes::Declined& declined) {
  Rejection rejection{declined.rule, declined.key, labels_of(declined.origins), source_of(declined)};
  rejection.constraint = declined.constraint;
  rejection.reason = declined.by == passes::Declined::By::Ban ? "--reject names it" : declined.reason;
  if (const auto sketches = attempt.refused.find(declined.key); sketches != attempt.refused.end()) {
    rejection.before = sketches->second.before;
    rejection.after = sketches->second.after;
  }
  return rejection;
}

// Such a rule looks at every node, or asks the target about every node of its operator.
bool did_not_come_close(const passes::Declined& declined) {
  const passes::Rules& rules = passes::builtin_rules();
  const auto rule = std::ranges::find(rules, declined.rule, &passes::Rule::name);
  if (declined.by != passes::Declined::By::Rule || rule == rules.end()) return false;
  const auto takes_any_node = [](const std::string& pattern) { return pattern.starts_with("*("); };
  return rule->phase == passes::Phase::Repair || std::ranges::all_of(rule->patterns, takes_any_node);
}

// One for each condition, in the order of their first use.
std::vector<Assumption> assumptions_of(const std::vector<passes::Entry>& entries) {
  std::vector<Assumption> assumptions;
  std::map<std::string_view, size_t> places;
  std::set<std::pair<size_t, std::string_view>> listed_nodes;
  for (const passes::Entry& entry : entries) {
    for (const std::string& condition : entry.assumptions) {
      const size_t place = places.try_emplace(condition, assumptions.size()).first->second;
      if (place == assumptions.size()) assumptions.push_back({.condition = condition});
      Assumption& assumption = assumptions[place];
      if (std::ranges::count(assumption.rules, entry.rule) == 0) assumption.rules.push_back(entry.rule);
      for (const ir::Origin& origin : entry.origins) {
        if (listed_nodes.emplace(place, *origin).second) assumption.nodes.push_back(*origin);
      }
    }
  }
  return assumptions;
}

}  // namespace

Rejection rejection_of(const Attempt& attempt, const Blame& blame) {
  const passes::Entry& entry = attempt.journal.applied[blame.entry];
  const report::Sketches& sketches = attempt.traces[blame.entry].sketches;
  return {.rule = entry.rule,
          .key = entry.key,
          .nodes = labels_of(entry.origins),
          .by = blame.by,
          .reason = blame.reason,
          .fault = blame.fault,
          .fused_ms = blame.fused_ms,
          .unfused_ms = blame.unfused_ms,
          .before = sketches.before,
          .after = sketches.after};
}

void record(Attempt& attempt, const std::vector<Rejection>& bans, const std::vector<std::optional<double>>& errors,
            Report& report) {
  for (size_t i = 0; i < attempt.journal.applied.size(); ++i) {
    const passes::Entry& entry = attempt.journal.applied[i];
    report::Sketches& sketches = attempt.traces[i].sketches;
    const std::optional<double> error = errors.empty() ? std::nullopt : errors[i];
    if (error) ++report.verdict.fragments_checked;
    report.rewrites.push_back({entry.rule, entry.key, labels_of(entry.origins), error, std::move(sketches.before),
                               std::move(sketches.after)});
  }
  report.assumptions = assumptions_of(attempt.journal.applied);
  const auto ban_of = [&](const passes::Declined& declined) {
    return std::find_if(bans.begin(), bans.end(), [&](const Rejection& ban) { return ban.key == declined.key; });
  };
  report.rejections = bans;
  for (const passes::Declined& declined : attempt.journal.rejected) {
    if (ban_of(declined) == bans.end()) report.rejections.push_back(rejection_of(attempt, declined));
  }
  for (const passes::Declined& declined : attempt.journal.explained) {
    const auto ban = ban_of(declined);
    report.explanations.push_back(ban == bans.end() ? rejection_of(attempt, declined) : *ban);
    report.explanations.back().minor = did_not_come_close(declined);
  }
}

}  // namespace onnxvet::commands
