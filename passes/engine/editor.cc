#include "passes/engine/editor.h"

#include <algorithm>

#include "passes/engine/apply.h"
#include "passes/engine/node_globs.h"

namespace onnxvet::passes {
namespace {

// A rule that fires this often at one node, beyond once for each of its inputs, is being undone by another.
constexpr size_t kMostRepeats = 64;

std::string key_of(const Editor::Site& site) {
  const Node* anchor = site.nodes.empty() ? site.graph.parent() : site.nodes.front();
  return site.rule.name + "@" + (anchor ? anchor->label() : "graph");
}

Declined declined_by_rule(const Editor::Site& site, const std::string& reason) {
  Declined declined{.rule = site.rule.name, .key = key_of(site), .reason = reason};
  for (auto node = site.nodes.rbegin(); node != site.nodes.rend(); ++node) {
    if (!(*node)->origins.empty()) declined.origins.push_back((*node)->origins.front());
  }
  return declined;
}

const Node* find_kept(const std::vector<std::string>& globs, const Plan& plan) {
  if (globs.empty()) return nullptr;
  const Node* kept = nullptr;
  const auto visit = [&](const Node& node) {
    if (!kept && names_node(globs, node)) kept = &node;
  };
  for (const Node* node : plan.removed) visit(*node);
  for (const auto& [old, replacement] : plan.replacements) {
    if (old->producer()) visit(*old->producer());
  }
  return kept;
}

}  // namespace

Editor::Editor(ir::Model& model, const DriverOptions& options, Context& context)
    : model_(model), options_(options), context_(context), premises_(model, options.settings.trust_dim_names) {
  names_.adopt(*model.graph);
}

bool Editor::is_explained(const Site& site) const {
  return wants_explanations() && std::any_of(site.nodes.begin(), site.nodes.end(),
                                             [&](const Node* node) { return names_node(options_.explain, *node); });
}

void Editor::explain(const Site& site, const std::string& reason) {
  if (is_explained(site)) explained_.record(declined_by_rule(site, reason), nullptr);
}

void Editor::reject(const Site& site, Declined declined) {
  if (is_explained(site)) explained_.record(declined, nullptr);
  const bool always_told = declined.by == Declined::By::Ban || site.nodes.empty();
  rejected_.record(std::move(declined), always_told ? nullptr : site.nodes.front());
}

std::optional<Declined> Editor::veto(const Proposal& proposal, const Plan& plan) {
  if (options_.banned.contains(proposal.key)) return Declined{.by = Declined::By::Ban, .reason = "it is banned"};
  if (const Node* kept = find_kept(options_.settings.keep_nodes, plan)) {
    return Declined{.by = Declined::By::KeptNode, .reason = text("the node '{}' is to be kept", kept->label())};
  }
  if (auto refusal = context_.gate().judge(proposal)) {
    const Declined::By by = refusal->constraint.empty() ? Declined::By::Cost : Declined::By::Constraint;
    return Declined{.by = by, .constraint = std::move(refusal->constraint), .reason = std::move(refusal->reason)};
  }
  const Node* root = proposal.patch.root();
  if (root && ++repeats_[proposal.key] > kMostRepeats + root->inputs().size()) {
    return Declined{.reason = "another rule keeps undoing it, which is a bug in onnxvet"};
  }
  return std::nullopt;
}

std::optional<std::vector<Node*>> Editor::consider(const Site& site, Rewrite& rewrite) {
  Patch* patch = rewrite.patch();
  if (!patch) {
    if (rewrite.notable()) {
      reject(site, declined_by_rule(site, rewrite.reason()));
    } else {
      explain(site, rewrite.reason());
    }
    return std::nullopt;
  }
  const Plan plan = plan_patch(*patch);
  if (!plan.obstacle.empty()) {
    explain(site, plan.obstacle);
    return std::nullopt;
  }
  label_draft(*patch, plan, names_);
  Entry entry{site.rule.name, key_of(site), origins_of(*patch, plan), site.rule.computes};
  entry.assumptions = patch->assumptions();
  const Proposal proposal{entry.rule, entry.key, model_, *patch, plan.removed, entry.computes, entry.assumptions};
  if (auto declined = veto(proposal, plan)) {
    reject(site, {entry.rule, entry.key, entry.origins, declined->by, declined->constraint, declined->reason});
    return std::nullopt;
  }
  premises_.add_those_behind(plan.removed, entry.assumptions);
  if (options_.on_entry) options_.on_entry(entry, &proposal);
  rejected_.withdraw(entry.key);
  explained_.withdraw(entry.key);
  applied_.push_back(std::move(entry));
  return apply_patch(*patch, plan, model_, names_, context_.inference());
}

bool Editor::transform(const Rule& rule) {
  const std::string key = rule.name + "@model";
  if (options_.banned.contains(key)) {
    rejected_.record({.rule = rule.name, .key = key, .by = Declined::By::Ban, .reason = "it is banned"}, nullptr);
    return false;
  }
  rejected_.forget_rewritten();  // a transform may replace whole graphs
  if (!rule.transform(model_, context_)) return false;
  applied_.push_back({rule.name, key, {}, rule.computes, Entry::Kind::Transform});
  if (!rule.assumes.empty()) applied_.back().assumptions.emplace_back(rule.assumes);
  if (options_.on_entry) options_.on_entry(applied_.back(), nullptr);
  names_ = {};
  names_.adopt(*model_.graph);
  assign_origins(model_);
  return true;
}

Journal Editor::finish() && { return {std::move(applied_), std::move(rejected_).take(), std::move(explained_).take()}; }

}  // namespace onnxvet::passes
