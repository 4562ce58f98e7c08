#include "commands/tune/choices.h"

#include <algorithm>
#include <set>

#include "passes/engine/rule.h"

namespace onnxvet::commands::tuning {
namespace {

// A conversion that the user asked for is a part of the original.
Flags flags_for_original(const OptimizeOptions& options) {
  if (!options.opset) return {{"disable", "*"}};
  std::set<std::string> passes;
  for (const passes::Rule& rule : passes::builtin_rules()) {
    if (rule.phase > passes::Phase::Convert) passes.insert(rule.name.substr(0, rule.name.find('/')));
  }
  Flags flags;
  for (const std::string& pass : passes) flags.push_back({"disable", pass});
  return flags;
}

// `--fuse always`, less what the target declined in `usual` for other rules than `wanted`.
Flags flags_for_slow_rules(const Report& usual, const std::set<std::string>& wanted) {
  std::set<Tuning::Flag> held_back;
  for (const Rejection& rejection : usual.rejections) {
    if (rejection.by != Rejection::By::Cost || wanted.contains(rejection.rule)) continue;
    const bool pays_elsewhere = std::ranges::count(usual.rewrites, rejection.rule, &RewriteRecord::rule) > 0;
    held_back.insert(pays_elsewhere ? Tuning::Flag{"reject", rejection.key} : Tuning::Flag{"disable", rejection.rule});
  }
  held_back.insert({"fuse", "always"});
  return {held_back.begin(), held_back.end()};
}

}  // namespace

Candidate Candidate::with(const Choice& choice) const {
  Candidate result = *this;
  std::erase_if(result.choices_, [&](const Choice& old) {
    return old.name == choice.name || (!old.group.empty() && old.group == choice.group);
  });
  if (choice.changes_graph() && choice.name != kRewrites && !find(kRewrites)) result.choices_.push_back({kRewrites});
  result.choices_.push_back(choice);
  return result;
}

Candidate Candidate::without(const std::string& name) const {
  Candidate result = *this;
  std::erase_if(result.choices_, [&](const Choice& choice) { return choice.name == name; });
  return result;
}

const Choice* Candidate::find(const std::string& name) const {
  const auto found = std::ranges::find(choices_, name, &Choice::name);
  return found == choices_.end() ? nullptr : &*found;
}

SessionSettings Candidate::settings() const {
  SessionSettings all;
  for (const Choice& choice : choices_) {
    const SessionSettings& own = choice.settings;
    all.provider_options.insert(own.provider_options.begin(), own.provider_options.end());
    all.session_config.insert(own.session_config.begin(), own.session_config.end());
    if (own.graph_optimization_level != SessionSettings().graph_optimization_level)
      all.graph_optimization_level = own.graph_optimization_level;
  }
  return all;
}

SharedForm Candidate::draft(Forms& forms, const OptimizeOptions& options) const {
  if (!find(kRewrites)) return forms.draft(flags_for_original(options));
  Flags flags;
  std::set<std::string> slow_rules;
  for (const Choice& choice : choices_) {
    flags.insert(flags.end(), choice.flags.begin(), choice.flags.end());
    if (!choice.slow_rule.empty()) slow_rules.insert(choice.slow_rule);
  }
  const SharedForm usual = forms.draft(flags);
  if (slow_rules.empty()) return usual;
  std::ranges::move(flags_for_slow_rules(usual->report, slow_rules), std::back_inserter(flags));
  return forms.draft(flags);
}

}  // namespace onnxvet::commands::tuning
