#include "validate/referee.h"

#include <algorithm>

#include "support/error.h"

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
bool is_inherited(const Failure& failure, const ir::Model& candidate, const ir::Model& original, const Trial& before) {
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

// A CPU provider that ran the original and has no kernel for the candidate speaks against the candidate,
// unless the user asked for another opset.
bool is_excused(const Failure& failure, const Witness& witness, bool same_opset) {
  const bool lost_kernel = failure.kind == Failure::Kind::Unsupported && !witness.on_gpu() && same_opset;
  return is_inconclusive(failure) && !lost_kernel;
}

}  // namespace

Referee::Referee(const ir::Model& original, const RunOptions& options, Target target)
    : original_(original), options_(options), panel_(convene(options, target)), plan_(original, options) {
  require_outputs(*original.graph, options.output_tolerances);
  baseline_ = std::async(std::launch::async, [this] { return run_baseline(original_, panel_, plan_, options_); });
}

Judgement Referee::judge(const ir::Model& candidate) const {
  if (baseline().cases.empty() && !panel_.witnesses.empty()) return {without_cases(candidate)};
  std::vector<std::future<Testimony>> pending;
  for (size_t i = 0; i < panel_.witnesses.size(); ++i) {
    pending.push_back(std::async(std::launch::async, [&, i] { return testify(i, candidate); }));
  }
  Judgement judgement;
  std::vector<Testimony> testimonies;
  for (std::future<Testimony>& future : pending) {
    const Testimony& testimony = testimonies.emplace_back(future.get());
    if (judgement.objections.empty()) judgement.objections = testimony.objections;
  }
  judgement.verdict = reach_verdict(panel_, baseline(), testimonies);
  return judgement;
}

std::optional<Objection> Referee::recheck(const Objection& objection, const ir::Model& candidate) const {
  Testimony testimony = testify(objection.witness, candidate);
  if (testimony.objections.empty()) return std::nullopt;
  return std::move(testimony.objections.front());
}

void Referee::add_notes(std::vector<std::string>& notes) const {
  if (baseline().cases.empty()) return;  // then the verdict says it
  for (const auto& [inputs, failure] : baseline().refused) {
    notes.push_back(
        text("the original does not run with {}, so that was not checked: {}", inputs.shapes, describe(failure)));
  }
}

Witness Referee::fragment_witness() const {
  if (panel_.witnesses.empty() || !panel_.witnesses.front().on_gpu())
    return start_witness(runtime::BackendKind::OrtCpu, options_);
  return {panel_.witnesses.front().kind, panel_.witnesses.front().backend};
}

Testimony Referee::testify(size_t index, const ir::Model& candidate) const {
  const Witness& witness = panel_.witnesses[index];
  const Standing& standing = baseline().standings[index];
  if (standing.kind == Standing::Kind::Absent) return abstain(witness, *standing.trial.failure);
  // Where the original is faulty, the candidate may have been repaired. Then it gives the reference's values.
  const bool sound = standing.kind == Standing::Kind::Sound;
  const size_t against = sound ? index : 0;
  const Tolerances tolerances = tolerances_for(original_, candidate, options_, witness.on_gpu());
  const std::span<const runtime::RunResult> expected = baseline().standings[against].trial.results;
  const std::span<const TestCase> cases = baseline().cases_for(witness);
  const Trial trial = witness.run(candidate, cases, expectations_for(witness, *original_.graph, expected, tolerances));
  if (trial.failure && is_excused(*trial.failure, witness, candidate.opset() == original_.opset())) {
    return abstain(witness, *trial.failure);
  }

  Testimony testimony{.tolerance = tolerances.relative};
  if (trial.failure) {
    const std::string reason = text("it fails on {}: {}", witness.name(), describe(*trial.failure));
    testimony.objections.push_back({index, trial.results.size(), reason, trial.failure});
  } else {
    testimony.agreement = find_agreement({panel_.witnesses[against], original_}, expected, {witness, candidate},
                                         trial.results, cases, tolerances);
    testimony.nodes_on_cpu = trial.results.front().nodes_on_cpu;
  }
  if (const Agreement& agreement = testimony.agreement; agreement.difference) {
    std::string reason = text("it differs on {}: {}", witness.name(), *agreement.difference);
    if (const auto& at = agreement.divergence; at && !at->node.empty()) {
      reason += text("; the first step to differ is {} '{}'", at->op, at->node);
    }
    testimony.objections.push_back({index, agreement.case_index, reason, {}, agreement.divergence});
  }
  if (sound) object_to_probes(testimony, index, candidate, trial);
  if (sound || testimony.objections.empty()) return testimony;
  return {.abstention = text("the original itself is faulty on {}: {}", witness.name(), standing.why)};
}

void Referee::object_to_probes(Testimony& testimony, size_t index, const ir::Model& candidate,
                               const Trial& trial) const {
  for (size_t i = 0; i < trial.results.size(); ++i) {
    for (const Failure& failure : trial.results[i].probe_failures) {
      const auto same = [&](const Objection& other) { return other.failure && other.failure->node == failure.node; };
      if (std::any_of(testimony.objections.begin(), testimony.objections.end(), same)) continue;
      if (is_inherited(failure, candidate, original_, baseline().standings[index].trial)) continue;
      testimony.objections.push_back({index, i, text("it fails on the GPU: {}", describe(failure)), failure});
    }
  }
}

Verdict Referee::without_cases(const ir::Model& candidate) const {
  const Witness& reference = panel_.witnesses.front();
  const Standing& standing = baseline().standings.front();
  const Failure& failure = *standing.trial.failure;
  if (failure.kind == Failure::Kind::Unavailable) return {.reason = standing.why};
  Verdict verdict{.reason = text("the original does not run on {}: {}", reference.name(), standing.why)};
  if (standing.kind == Standing::Kind::Absent) return verdict;
  Runner runner(reference, candidate);
  const FoundCases found = plan_.find([&](const runtime::Feeds& feeds) { return runner.run(feeds); }, 1);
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
