#include "commands/optimize/rewriter.h"

#include <algorithm>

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

}  // namespace

Rewriter::Rewriter(const passes::Rules& rules, const target::Spec& target, const OptimizeOptions& options,
                   passes::Gate& gate)
    : rules_(rules),
      options_(options),
      gate_(gate),
      evaluator_(validate::backend_options(options.run)),
      driver_{.settings = {.target = &target,
                           .opset = options.opset,
                           .fold_growth_limit = options.fold_limit,
                           .trust_dim_names = options.trust_dim_names,
                           .fp16 = options.fp16,
                           .keep_nodes = options.keep_nodes,
                           .keep_float32 = options.keep_float32,
                           .right_padded = std::ranges::count(options.run.assume, Assume::RightPadded) > 0,
                           .half_type = options.bf16 ? ir::DType::BFloat16 : ir::DType::Float16,
                           .half_io = options.half_io,
                           .keep_io_type = options.keep_io_type},
              .banned = {options.reject.begin(), options.reject.end()},
              .explain = options.explain,
              .stop_after = options.stop_after,
              .evaluator = &evaluator_} {}

const passes::Rule& Rewriter::rule_of(const passes::Entry& entry) const {
  return *std::find_if(rules_.begin(), rules_.end(), [&](const passes::Rule& rule) { return rule.name == entry.rule; });
}

bool Rewriter::is_watched(const passes::Entry& entry) const {
  return std::ranges::any_of(entry.origins, [&](const ir::Origin& origin) {
    // Inlining puts the path of calls in front of a label.
    for (size_t start = 0; !watched_.empty(); ++start) {
      if (watched_.contains(origin->substr(start))) return true;
      start = origin->find('/', start);
      if (start == std::string::npos) break;
    }
    return false;
  });
}

Attempt Rewriter::rewrite(ir::Model model, std::optional<size_t> stop_after) {
  Attempt attempt{std::move(model)};
  SketchingGate sketching(gate_, attempt.refused);
  passes::DriverOptions driver = driver_;
  driver.gate = options_.sketches ? &sketching : &gate_;
  if (stop_after) driver.stop_after = std::min(*stop_after, driver.stop_after.value_or(SIZE_MAX));
  const bool validates = options_.validate && !stop_after;
  const bool measures = options_.fuse == Fuse::Measured && !stop_after;
  driver.on_entry = [&](const passes::Entry& entry, const passes::Proposal* proposal) {
    if (entry.kind == passes::Entry::Kind::Transform) {
      attempt.authors.clear();  // it may change any node, so no earlier patch answers for one alone
      attempt.traces.emplace_back();
      return;
    }
    if (validates) note_authors(attempt, *proposal);
    Trace& trace = attempt.traces.emplace_back();
    if (options_.sketches) trace.sketches = report::sketches_of(*proposal);
    if (((validates || measures) && entry.computes) || (validates && is_watched(entry)) ||
        (measures && !rule_of(entry).domain.empty())) {
      trace.fragments = std::make_unique<passes::Fragments>(passes::extract_fragments(*proposal));
      for (const ir::Node* node : proposal->removed) {
        if (&node->graph() == &proposal->patch.graph()) trace.site = node->label();
      }
    }
  };
  attempt.journal = passes::run_rules(attempt.model, rules_, driver);
  if (options_.sketches) sketch_other_declines(attempt);
  return attempt;
}

}  // namespace onnxvet::commands
