#include "validate/validator.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/expand/expand.h"
#include "support/error.h"
#include "validate/lost_kernel.h"
#include "validate/prepare/half_rounding.h"

namespace onnxvet::validate {
namespace {

using runtime::Failure;

void require_outputs(const ir::Graph& graph, const std::map<std::string, double>& tolerances) {
  for (const auto& [name, tolerance] : tolerances) {
    const auto named = [&](const ir::Value* output) { return output->name == name; };
    if (std::none_of(graph.outputs().begin(), graph.outputs().end(), named)) {
      fail("there is a tolerance for '{}', which is no output of the model", name);
    }
  }
}

// Whether the original had this failure too, at a node that the candidate's node stands for.
bool is_inherited(const Failure& failure, const ir::Model& candidate, const ir::Model& original, const Runs& before) {
  const ir::Node* node = find_node(candidate, failure.node);
  const auto matches = [&](const Failure& old) {
    if (old.node == failure.node && old.op == failure.op) return true;
    const ir::Node* old_node = find_node(original, old.node);
    // A node in a function is named by its path once it is inlined, so only the fault is left to go by.
    if (!node || !old_node) return old.call == failure.call && old.status == failure.status && old.op == failure.op;
    const auto same = [&](const ir::Origin& origin) { return *origin == old_node->label(); };
    return std::any_of(node->origins.begin(), node->origins.end(), same);
  };
  return std::any_of(before.results.begin(), before.results.end(), [&](const runtime::RunResult& result) {
    return std::any_of(result.probe_failures.begin(), result.probe_failures.end(), matches);
  });
}

// A runtime that ran the original and has no kernel for the candidate speaks against the candidate.
bool is_excused(const Failure& failure, const Executor& executor) {
  return is_inconclusive(failure) && !runtime_lacks_kernel(executor, failure);
}

void mention_expansions(const ir::Model& candidate, Verdict& verdict) {
  if (verdict.status != Verdict::Status::Verified || verdict.on_gpu) return;
  const std::vector<std::string> operators = ir::gpu_only_operators(candidate);
  if (operators.empty()) return;
  if (!verdict.reason.empty()) verdict.reason += "; ";
  verdict.reason +=
      text("the CPU has no kernel for {}, so standard operators ran in place of each", join(operators, ", "));
}

void mention_emulation(const ir::Model& candidate, Verdict& verdict) {
  if (verdict.status != Verdict::Status::Verified || verdict.on_gpu || !computes_in(candidate, ir::DType::BFloat16))
    return;
  if (!verdict.reason.empty()) verdict.reason += "; ";
  verdict.reason += "the CPU has no bfloat16 kernels, so each such node ran in float32 and its result was rounded";
}

std::set<std::string> labels_of_ifs(const ir::Model& model) {
  std::set<std::string> labels;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    if (node.is("If")) labels.insert(node.label());
  });
  return labels;
}

// The cases were steered through the original's branches, and may miss one that a rewrite made.
void mention_idle_branches(Side candidate, std::span<const TestCase> cases, Verdict& verdict) {
  Coverage coverage(candidate);
  try {
    coverage.take_until_complete(cases);
  } catch (const runtime::BackendError& error) {
    verdict.not_covered.push_back({"", "the result's branches could not be counted: " + describe(error.failure)});
    return;
  }
  for (Gap& gap : coverage.unreached({}).gaps) {
    const ir::Node* node = find_node(candidate.model, gap.node);
    if ((!node || node->is("If")) && std::ranges::count(verdict.not_covered, gap.what, &Gap::what) == 0)
      verdict.not_covered.push_back(std::move(gap));
  }
}

}  // namespace

Validator::Validator(const ir::Model& original, const RunOptions& options, const target::Spec& target,
                     const ir::Model* other, bool for_budget)
    : original_(original), options_(options), executors_(start_executors(options, target)), plan_(original, options) {
  require_outputs(*original.graph, options.output_tolerances);
  baseline_ = std::async(std::launch::async, [this, other, for_budget] {
    return run_baseline(original_, executors_, plan_, options_, {.other = other, .own_caches = for_budget});
  });
}

Validation Validator::validate(const ir::Model& candidate, std::optional<double> budget) const {
  if (baseline().cases.empty() && !executors_.all.empty()) return {without_cases(candidate)};
  std::vector<std::future<Outcome>> pending;
  for (size_t i = 0; i < executors_.all.size(); ++i) {
    pending.push_back(std::async(std::launch::async, [&, i] { return validate_on(i, candidate, budget); }));
  }
  Validation validation;
  std::vector<Outcome> outcomes;
  for (std::future<Outcome>& future : pending) {
    const Outcome& outcome = outcomes.emplace_back(future.get());
    if (validation.mismatches.empty()) validation.mismatches = outcome.mismatches;
  }
  validation.verdict = reach_verdict(executors_, baseline(), outcomes);
  if (budget) mention_emulation(candidate, validation.verdict);
  if (budget && !options_.tolerance) validation.verdict.tolerance.reset();
  mention_expansions(candidate, validation.verdict);
  const bool has_new_branches = !std::ranges::includes(labels_of_ifs(original_), labels_of_ifs(candidate));
  if (validation.verdict.status == Verdict::Status::Verified && has_new_branches)
    mention_idle_branches({executors_.all.front(), candidate}, baseline().cases, validation.verdict);
  return validation;
}

double Validator::load_of(const ir::Model& candidate, double budget, size_t index,
                          std::span<const size_t> cases) const {
  Executor executor = executors_.all[index];
  executor.emulates_bfloat16 = true;
  std::vector<TestCase> inputs;
  std::vector<runtime::RunResult> expected;
  for (const size_t number : cases) {
    inputs.push_back(baseline().cases[number]);
    expected.push_back(baseline().original_runs[index].runs.results[number]);
  }
  const Runs runs = executor.run(candidate, inputs);
  Outcome probed;
  add_probe_mismatches(probed, index, candidate, runs);
  if (runs.failure || !probed.mismatches.empty()) return INFINITY;
  const Results wanted{{executor, original_}, expected};
  const Results got{{executor, candidate}, runs.results};
  return std::ranges::max(hold_to(budget, wanted, got, inputs).loads);
}

BudgetAgreement Validator::hold_to(double budget, const Results& expected, const Results& actual,
                                   std::span<const TestCase> cases) const {
  std::vector<LeftPadding> paddings;
  for (const TestCase& inputs : cases) paddings.push_back(left_padding(plan_, inputs));
  const std::vector budgets(original_.graph->outputs().size(), budget);
  return find_agreement_within(budgets, expected, actual, baseline().blanks, options_, paddings);
}

std::optional<Mismatch> Validator::recheck(const Mismatch& mismatch, const ir::Model& candidate) const {
  Outcome outcome = validate_on(mismatch.executor, candidate, mismatch.budget);
  if (outcome.mismatches.empty()) return std::nullopt;
  return std::move(outcome.mismatches.front());
}

void Validator::add_notes(std::vector<std::string>& notes) const {
  if (baseline().cases.empty()) return;  // then the verdict says it
  for (const auto& [inputs, failure] : baseline().refused) {
    notes.push_back(text("the original does not run with {}, so that was not checked: {}",
                         inputs.shapes.empty() ? "some of the sizes" : inputs.shapes, describe(failure)));
  }
}

Executor Validator::fragment_executor() const {
  if (executors_.all.empty() || !executors_.all.front().on_gpu())
    return start_executor(runtime::BackendKind::OrtCpu, options_);
  return {executors_.all.front().kind, executors_.all.front().backend};
}

Outcome Validator::validate_on(size_t index, const ir::Model& candidate, std::optional<double> budget) const {
  Executor executor = executors_.all[index];
  executor.emulates_bfloat16 = budget.has_value();
  const OriginalRun& original_run = baseline().original_runs[index];
  if (original_run.kind == OriginalRun::Kind::NotRun) return unchecked_outcome(executor, *original_run.runs.failure);
  // Where the original is faulty, the candidate may have been repaired. Then it gives the reference's values.
  const bool works = original_run.kind == OriginalRun::Kind::Works;
  const size_t against = works ? index : 0;
  const Tolerances tolerances = tolerances_for(original_, candidate, options_, executor.on_gpu());
  const std::span<const runtime::RunResult> expected = baseline().original_runs[against].runs.results;
  const std::span<const TestCase> cases = baseline().cases_for(executor);
  const Runs runs = executor.run(candidate, cases);
  if (runs.failure && is_excused(*runs.failure, executor)) {
    return unchecked_outcome(executor, *runs.failure);
  }

  Outcome outcome{.tolerance = tolerances.relative};
  std::vector<double> loads;
  if (runs.failure) {
    const std::string reason = text("it fails on {}: {}", executor.name(), describe(*runs.failure));
    outcome.mismatches.push_back({index, runs.results.size(), reason, runs.failure});
  } else {
    const Results wanted{{executors_.all[against], original_}, expected};
    const Results got{{executor, candidate}, runs.results};
    BudgetAgreement found = budget ? hold_to(*budget, wanted, got, cases)
                                   : BudgetAgreement{find_agreement(wanted, got, baseline().reference(), tolerances)};
    outcome.agreement = std::move(found.agreement);
    loads = std::move(found.loads);
    outcome.nodes_on_cpu = runs.results.front().nodes_on_cpu;
  }
  if (const Agreement& agreement = outcome.agreement; agreement.difference) {
    std::string reason = text("it differs on {}: {}", executor.name(), *agreement.difference);
    if (const auto& at = agreement.divergence; at && !at->node.empty()) {
      reason += text("; the first step to differ is {} '{}'", at->op, at->node);
    }
    outcome.mismatches.push_back({index, agreement.case_index, reason, {}, agreement.divergence, {}, std::move(loads)});
  }
  if (works) add_probe_mismatches(outcome, index, candidate, runs);
  for (Mismatch& mismatch : outcome.mismatches) mismatch.budget = budget;
  if (works || outcome.mismatches.empty()) return outcome;
  return {.why_unchecked = text("the original itself is faulty on {}: {}", executor.name(), original_run.why)};
}

void Validator::add_probe_mismatches(Outcome& outcome, size_t index, const ir::Model& candidate,
                                     const Runs& runs) const {
  for (size_t i = 0; i < runs.results.size(); ++i) {
    for (const Failure& failure : runs.results[i].probe_failures) {
      const auto same = [&](const Mismatch& other) { return other.failure && other.failure->node == failure.node; };
      if (std::any_of(outcome.mismatches.begin(), outcome.mismatches.end(), same)) continue;
      if (is_inherited(failure, candidate, original_, baseline().original_runs[index].runs)) continue;
      outcome.mismatches.push_back({index, i, text("it fails on the GPU: {}", describe(failure)), failure});
    }
  }
}

Verdict Validator::without_cases(const ir::Model& candidate) const {
  const Executor& reference = executors_.all.front();
  const OriginalRun& original_run = baseline().original_runs.front();
  const Failure& failure = *original_run.runs.failure;
  if (failure.kind == Failure::Kind::Unavailable) return {.reason = original_run.why};
  Verdict verdict{.reason = text("the original does not run on {}: {}", reference.name(), original_run.why)};
  if (original_run.kind == OriginalRun::Kind::NotRun) return verdict;
  Runner runner(reference, candidate);
  const FoundCases found = find_one_case(plan_, [&](const runtime::Feeds& feeds) { return runner.run(feeds); });
  if (!found.cases.empty()) {
    verdict.reason = "the result runs, but was not compared, since " + verdict.reason;
    verdict.test_shapes = {found.cases.front().shapes};
  } else if (failure.kind == Failure::Kind::Failed && !baseline().refused.front().inputs.from_user) {
    verdict.reason += "; if the inputs are at fault, give --test-shape, --test-range or --test-data";
    verdict.test_shapes = {baseline().refused.front().inputs.shapes};
  }
  return verdict;
}

}  // namespace onnxvet::validate
