#include "passes/engine/driver.h"

#include <set>
#include <utility>

#include "onnxvet/error.h"
#include "passes/engine/ambiguous_names.h"
#include "passes/engine/apply.h"
#include "passes/engine/calls.h"
#include "passes/engine/editor.h"
#include "passes/engine/failing_branches.h"
#include "passes/engine/matcher.h"
#include "passes/engine/rule_index.h"

namespace onnxvet::passes {
namespace {

// New nodes are visited at once, so real models settle in a handful of sweeps. The cap keeps the cost linear.
constexpr int kMostSweeps = 64;
constexpr int kMostRounds = 4;

// The form of an attention is chosen once, from its shapes, so they must be as good as they get by then.
bool has_softmax(const ir::Model& model) {
  bool found = false;
  ir::for_each_node(*model.graph, [&](const Node& node) { found = found || node.is("Softmax"); });
  return found;
}

// Offers each node to the rules, in sweeps, until none has a patch.
class Driver {
 public:
  Driver(ir::Model& model, const Rules& rules, const DriverOptions& options)
      : model_(model),
        rules_(rules),
        stop_before_(options.stop_before),
        index_(rules),
        inference_(model, {.trust_dim_names = options.settings.trust_dim_names}),
        context_(model, options.settings, inference_, options.gate ? *options.gate : open_gate_, options.evaluator),
        editor_(model, options, context_) {}

  Journal run() && {
    infer_afresh();
    std::set<Phase> phases;
    for (const Rule& rule : rules_) {
      if (!stop_before_ || rule.phase < *stop_before_) phases.insert(rule.phase);
    }
    for (const Phase phase : phases) {
      if (phase == Phase::Half || (phase == Phase::Recognize && has_softmax(model_))) settle();
      run_phase(phase);
    }
    if (!phases.contains(Phase::Half)) settle();
    if (editor_.applied_count() > 0) {
      infer_stale(*model_.graph);
      ir::declare_facts(model_);
      failing_.withhold_shapes(*model_.graph);
    }
    return std::move(editor_).finish();
  }

 private:
  void infer_afresh() {
    inference_.infer_model();
    ir::for_each_node(*model_.graph, [](Node& node) { node.stale = false; });
    failing_ = FailingBranches(inference_.contradictions());
  }

  void infer_stale(const ir::Graph& graph) {
    for (Node& node : graph) refresh(node);
  }

  void refresh(Node& node) {
    if (!std::exchange(node.stale, false) || !inference_.infer(node)) return;
    for (const Value* value : node.outputs()) {
      if (value) mark_readers_stale(*value);
    }
  }

  void run_phase(Phase phase) {
    // The earlier rules have settled, so they rest until this phase changes something.
    oldest_ = newest_ = phase;
    for (const Rule& rule : rules_) {
      if (rule.phase != phase || !rule.transform || editor_.stopped() || !editor_.transform(rule)) continue;
      context_.forget_states();
      infer_afresh();
      oldest_ = Phase::Inline;
    }
    sweep_until_quiet();
  }

  // Facts that were carried from patch to patch can be weaker than those of the model as it now stands, and a second
  // run would find what they hid.
  void settle() {
    size_t settled = 0;
    for (int round = 0; round < kMostRounds && editor_.applied_count() > settled && !editor_.stopped(); ++round) {
      settled = editor_.applied_count();
      infer_afresh();
      oldest_ = Phase::Inline;
      sweep_until_quiet();
    }
  }

  void sweep_until_quiet() {
    for (int count = 0; count < kMostSweeps && !editor_.stopped(); ++count) {
      const size_t before = editor_.applied_count();
      sweep(*model_.graph);
      const bool news = inference_.take_news();
      if (news) ir::for_each_node(*model_.graph, [](Node& node) { node.stale = true; });
      if (!news && editor_.applied_count() == before) break;
      oldest_ = Phase::Inline;
    }
  }

  bool is_active(const Rule& rule) const {
    return rule.phase >= oldest_ && rule.phase <= newest_ && !editor_.stopped();
  }

  // Visits the nodes in order, from a stack. After a patch its new nodes are visited next, and then the root again if
  // it is still there, so a chain collapses in one sweep.
  void sweep(ir::Graph& graph) {
    for (const Rule& rule : rules_) {
      if (!rule.rewrite_graph || !is_active(rule)) continue;
      Rewrite rewrite = rule.rewrite_graph(graph, context_);
      editor_.consider({rule, graph, {}}, rewrite);
    }
    std::vector<Node*> pending;
    pending.reserve(graph.size());
    for (Node* node = graph.last(); node; node = node->previous()) pending.push_back(node);
    while (!pending.empty() && !editor_.stopped()) {
      Node& node = *pending.back();
      pending.pop_back();
      if (!node.alive()) continue;
      refresh(node);
      if (const auto added = offer(node)) {
        failing_.follow_patch(node, *added);
        pending.push_back(&node);
        pending.insert(pending.end(), added->rbegin(), added->rend());
        continue;
      }
      for (const ir::Subgraph& body : node.subgraphs()) sweep(*body.graph);
      refresh(node);
    }
  }

  std::optional<std::vector<Node*>> offer(const Node& node) {
    std::optional<std::vector<Node*>> added;
    const Rule* rule = nullptr;
    const Matcher::Visitor visit = [&](const Matcher::Found& found) {
      added = answer({*rule, node.graph(), found.nodes}, found);
      return added.has_value();
    };
    // A function of the model's own may bear a standard operator's name, but only inlining knows its meaning.
    const bool is_call = model_.function_called_by(node) != nullptr;
    const bool only_mends = failing_.contains(node.graph());
    for (const RuleIndex::Candidate* candidate : index_.at(node.op)) {
      rule = candidate->rule;
      if (only_mends && rule->phase != Phase::Inline && rule->phase != Phase::Repair) continue;
      if (!is_active(*rule) || (is_call && !candidate->pattern.operators.empty())) continue;
      if (matcher_.search(candidate->pattern, node, visit)) break;
    }
    return added;
  }

  std::optional<std::vector<Node*>> answer(const Editor::Site& site, const Matcher::Found& found) {
    if (const Value* value = found.escaping) {
      if (editor_.wants_explanations()) {
        editor_.explain(site,
                        text("'{}' is {}", value->name, value->is_output() ? "a graph output" : "used elsewhere"));
      }
      return std::nullopt;
    }
    Rewrite rewrite = ask(site.rule, Match(context_, *found.nodes.front(), found.bindings));
    if (!rewrite.patch() && !rewrite.notable() && is_hindsight(site.rule)) return std::nullopt;
    return editor_.consider(site, rewrite);
  }

  // The target's fusions take apart what a rule of recognition looks for, so its reason from before is the true one.
  bool is_hindsight(const Rule& rule) const { return rule.phase == Phase::Recognize && newest_ > rule.phase; }

  // A malformed node, such as one with too short a constant, is left as it is for the checker to name.
  static Rewrite ask(const Rule& rule, const Match& match) {
    try {
      return rule.rewrite(match);
    } catch (const Error& error) {
      return decline_aloud(error.what());
    }
  }

  ir::Model& model_;
  const Rules& rules_;
  std::optional<Phase> stop_before_;
  RuleIndex index_;
  Matcher matcher_;
  Gate open_gate_;
  ir::Inference inference_;
  Context context_;
  Editor editor_;
  FailingBranches failing_;
  Phase oldest_ = Phase::Inline;
  Phase newest_ = Phase::Inline;
};

void drop_uncalled_functions(ir::Model& model) {
  if (model.functions.empty()) return;
  const std::set<const ir::Function*> called = called_functions(model);
  ir::Functions kept;
  for (ir::Function& function : model.functions) {
    // What the inlined body used, the model must import.
    for (const ir::OpsetImport& import : function.opsets) {
      if (model.opset(import.domain) == 0) model.set_opset(import.domain, import.version);
    }
    if (called.contains(&function)) kept.push_back(std::move(function));
  }
  model.functions = std::move(kept);
}

}  // namespace

Journal run_rules(ir::Model& model, const Rules& rules, const DriverOptions& options) {
  if (rules.empty()) return {};
  ir::settle_old_initializers(model);
  assign_origins(model);
  const bool must_rewrite = options.settings.opset || options.settings.fp16;
  if (auto ambiguous = must_rewrite ? std::nullopt : find_ambiguous_name(*model.graph))
    return {.rejected = {std::move(*ambiguous)}};
  Journal journal = Driver(model, rules, options).run();
  if (!journal.applied.empty()) drop_uncalled_functions(model);
  return journal;
}

}  // namespace onnxvet::passes
