#include <algorithm>

#include "passes/engine/driver.h"
#include "support/error.h"
#include "target/spec.h"

namespace onnxvet::passes {
namespace {

// The name of a pass stands for all its rules.
bool selects(const std::string& glob, const Rule& rule) {
  return glob_matches(glob, rule.name) || glob == rule.name.substr(0, rule.name.find('/'));
}

bool any_selects(const std::vector<std::string>& globs, const Rule& rule) {
  return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) { return selects(glob, rule); });
}

void require_known(const std::string& glob, const Rules& rules) {
  if (std::any_of(rules.begin(), rules.end(), [&](const Rule& rule) { return selects(glob, rule); })) return;
  std::vector<std::string> names;
  for (const Rule& rule : rules) {
    names.push_back(rule.name);
    names.push_back(rule.name.substr(0, rule.name.find('/')) + "/*");
  }
  if (const auto meant = closest(glob, names)) fail("no rule is named '{}': did you mean '{}'?", glob, *meant);
  fail("no rule is named '{}': `onnxvet passes` lists them", glob);
}

}  // namespace

Rules select_rules(const Rules& rules, const Selection& selection, const target::Spec& target) {
  for (const auto* globs : {&selection.only, &selection.enable, &selection.disable}) {
    for (const std::string& glob : *globs) require_known(glob, rules);
  }
  Rules selected;
  for (const Rule& rule : rules) {
    const bool in_base = selection.only.empty() ? rule.on_by_default : any_selects(selection.only, rule);
    const bool wanted = (in_base || any_selects(selection.enable, rule)) && !any_selects(selection.disable, rule);
    if (wanted && target.has_domain(rule.domain)) selected.push_back(rule);
  }
  return selected;
}

}  // namespace onnxvet::passes
