#include "commands/optimize/rewriter.h"

#include <algorithm>

#include "commands/optimize/target_gate.h"
#include "ir/copy.h"
#include "validate/executors.h"

namespace onnxvet::commands {
namespace {

class SketchingGate : public passes::Gate {
 public:
  SketchingGate(passes::Gate& gate, std::map<std::string, report::Sketches>& refused)
      : gate_(gate), refused_(refused) {}

  std::optional<passes::Refusal> judge(const passes::Proposal& proposal) override {
    std::optional<passes::Refusal> refusal = gate_.judge(proposal);
    if (refusal) refused_[proposal.key] = report::sketches_of(proposal);
    return refusal;
  }
  bool violates(const ir::Model& model, const ir::Node& node, std::string_view id) override {
    return gate_.violates(model, node, id);
  }

 private:
  passes::Gate& gate_;
  std::map<std::string, report::Sketches>& refused_;
};

void note_authors(Attempt& attempt, const passes::Proposal& proposal) {
  for (const ir::Node* removed : proposal.removed) attempt.authors.erase(removed);
  for (const ir::Node& added : proposal.patch.draft()) {
    const auto same_op = [&](const ir::Node* removed) { return removed->is(added.domain, added.op); };
    if (std::none_of(proposal.removed.begin(), proposal.removed.end(), same_op))
      attempt.authors[&added] = attempt.traces.size();
  }
}

// The driver announces patches but not transforms, whose places show only in the journal.
void make_room_for_transforms(Attempt& attempt) {
  for (size_t i = 0; i < attempt.journal.applied.size(); ++i) {
    if (!is_transform(attempt.journal.applied[i])) continue;
    attempt.traces.emplace(attempt.traces.begin() + static_cast<ptrdiff_t>(i));
    // A transform may change any node, so no earlier patch answers for one alone.
    std::erase_if(attempt.authors, [&](const auto& author) { return author.second < i; });
    for (auto& [node, entry] : attempt.authors) ++entry;
  }
}

// What never reached the gate has no proposal to draw, only its place.
void sketch_other_declines(Attempt& attempt) {
  const report::NodesByOrigin nodes(attempt.model);
  for (const auto* declines : {&attempt.journal.rejected, &attempt.journal.explained}) {
    for (const passes::Declined& declined : *declines) {
      if (!attempt.refused.contains(declined.key))
        attempt.refused[declined.key].before = nodes.sketch(declined.origins);
    }
  }
}

void add_kept_values(const ir::Model& model, const std::vector<std::string>& globs, std::vector<std::string>& names) {
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    const auto names_it = [&](const std::string& glob) {
      return glob_matches(glob, node.name) || glob_matches(glob, node.label());
    };
    if (std::ranges::none_of(globs, names_it)) return;
    for (const ir::Value* output : node.outputs()) {
      if (output) names.push_back(output->name);
    }
  });
}

// The conversion to half precision is no patch that the driver could refuse, so it is told of the kept nodes. That
// waits for its turn, because earlier rules rename values and inline functions.
passes::Rules sparing_kept_nodes(passes::Rules rules, passes::DriverOptions& driver) {
  for (passes::Rule& rule : rules) {
    if (rule.phase != passes::Phase::Half || !rule.transform) continue;
    rule.transform = [&driver, convert = rule.transform](ir::Model& model, passes::Context& context) {
      add_kept_values(model, driver.keep_nodes, driver.settings.keep_float32);
      return convert(model, context);
    };
  }
  return rules;
}

}  // namespace

bool is_transform(const passes::Entry& entry) { return entry.origins.empty() && entry.key == entry.rule + "@model"; }

Rewriter::Rewriter(const passes::Rules& rules, const OptimizeOptions& options, passes::Gate& gate)
    : rules_(rules),
      options_(options),
      gate_(gate),
      evaluator_(validate::backend_options(options.run)),
      driver_{.settings = {.dialect = dialect_of(options.target),
                           .opset = options.opset,
                           .fold_growth_limit = options.fold_limit,
                           .trust_dim_names = options.trust_dim_names,
                           .fp16 = options.fp16},
              .banned = {options.reject.begin(), options.reject.end()},
              .keep_nodes = options.keep_nodes,
              .explain = options.explain,
              .stop_after = options.stop_after,
              .evaluator = &evaluator_} {}

const passes::Rule& Rewriter::rule_of(const passes::Entry& entry) const {
  return *std::find_if(rules_.begin(), rules_.end(), [&](const passes::Rule& rule) { return rule.name == entry.rule; });
}

Attempt Rewriter::rewrite(ir::Model model, std::optional<size_t> stop_after) {
  Attempt attempt{std::move(model)};
  SketchingGate sketching(gate_, attempt.refused);
  passes::DriverOptions driver = driver_;
  driver.gate = options_.sketches ? &sketching : &gate_;
  if (stop_after) driver.stop_after = std::min(*stop_after, driver.stop_after.value_or(SIZE_MAX));
  const bool validates = options_.validate && !stop_after;
  const bool measures = options_.fuse == Fuse::Measured && !stop_after;
  driver.before_patch = [&](const passes::Proposal& proposal) {
    if (validates) note_authors(attempt, proposal);
    Trace& trace = attempt.traces.emplace_back();
    if (options_.sketches) trace.sketches = report::sketches_of(proposal);
    if (((validates || measures) && proposal.computes) || (measures && rule_of({proposal.rule}).ort_only)) {
      trace.fragments = std::make_unique<passes::Fragments>(passes::extract_fragments(proposal));
    }
  };
  attempt.journal =
      passes::run_rules(attempt.model, options_.fp16 ? sparing_kept_nodes(rules_, driver) : rules_, driver);
  make_room_for_transforms(attempt);
  if (options_.sketches) sketch_other_declines(attempt);
  return attempt;
}

}  // namespace onnxvet::commands
