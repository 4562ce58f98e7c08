#include "commands/optimize/idle_options.h"

#include <algorithm>
#include <set>

#include "passes/engine/driver.h"
#include "support/text.h"
#include "target/registry.h"

namespace onnxvet::commands {
namespace {

bool matches_any(const std::string& glob, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return glob_matches(glob, name); });
}

// Of the nodes that are left, and of those that were rewritten.
std::vector<std::string> node_names(const ir::Model& result, const Report& report) {
  std::vector<std::string> names;
  const auto add = [&](const ir::Node& node) {
    names.push_back(node.name.empty() ? node.label() : node.name);
    for (const ir::Origin& origin : node.origins) names.push_back(*origin);
  };
  ir::for_each_node(*result.graph, add);
  for (const ir::Function& function : result.functions) ir::for_each_node(*function.body, add);
  for (const RewriteRecord& rewrite : report.rewrites)
    names.insert(names.end(), rewrite.nodes.begin(), rewrite.nodes.end());
  return names;
}

void note_unknown_nodes(const char* flag, const std::vector<std::string>& globs, const std::vector<std::string>& names,
                        Report& report) {
  for (const std::string& glob : globs) {
    if (matches_any(glob, names)) continue;
    const auto meant = closest(glob, names);
    report.notes.push_back(
        text("{} '{}' names no node{}", flag, glob, meant ? text("; did you mean '{}'?", *meant) : ""));
  }
}

void note_explained_rewrites(const std::string& glob, Report& report) {
  std::set<std::string> rules;
  for (const RewriteRecord& rewrite : report.rewrites) {
    if (matches_any(glob, rewrite.nodes)) rules.insert(rewrite.rule);
  }
  if (rules.empty()) return;
  report.notes.push_back(text("'{}' was rewritten by {}", glob, join(std::vector(rules.begin(), rules.end()), ", ")));
}

void note_unknown_keys(const std::vector<std::string>& keys, Report& report) {
  std::set<std::string> unmet(keys.begin(), keys.end());
  for (const Rejection& rejection : report.rejections) unmet.erase(rejection.key);
  for (const std::string& key : unmet) report.notes.push_back(text("--reject '{}' names no rewrite of this run", key));
}

void note_rules_of_other_targets(const std::vector<std::string>& globs, Report& report) {
  for (const std::string& glob : globs) {
    if (!passes::select_rules(passes::builtin_rules(), {.only = {glob}}, target::portable_spec()).empty()) continue;
    report.notes.push_back(text("'{}' runs only with --target ort-cuda or ort-cpu", glob));
  }
}

}  // namespace

void note_idle_options(const ir::Model& result, const OptimizeOptions& options, Report& report) {
  if (!options.keep_nodes.empty() || !options.explain.empty()) {
    const std::vector<std::string> names = node_names(result, report);
    note_unknown_nodes("--keep-node", options.keep_nodes, names, report);
    note_unknown_nodes("--explain", options.explain, names, report);
  }
  for (const std::string& glob : options.explain) note_explained_rewrites(glob, report);
  if (!options.stop_after) note_unknown_keys(options.reject, report);
  if (!target::spec_for(options.target).portable) return;
  note_rules_of_other_targets(options.only, report);
  note_rules_of_other_targets(options.enable, report);
}

}  // namespace onnxvet::commands
