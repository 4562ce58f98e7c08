#include "validate/outcome.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::validate {
namespace {

constexpr const char* kNoEvidence =
    "the outputs were empty or not finite, which proves nothing; give real inputs with --test-data";
constexpr const char* kBySteps =
    "the outputs differ by more than the tolerance, but every step to them is within it: this model amplifies "
    "rounding errors, as near ties do";

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (!item.empty() && std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

void credit(Verdict& verdict, const Executor& executor, const OriginalRun& original_run, const Outcome& outcome) {
  // The first GPU speaks for all: the CPU is its reference.
  if (verdict.on_gpu) return;
  verdict.on_gpu = executor.on_gpu();
  verdict.device = original_run.device;
  verdict.tolerance = outcome.tolerance;
  verdict.nodes_on_cpu = outcome.nodes_on_cpu;
}

}  // namespace

Outcome unchecked_outcome(const Executor& executor, const runtime::Failure& failure) {
  const bool lacked_gpu_memory = executor.on_gpu() && failure.kind == runtime::Failure::Kind::OutOfMemory;
  return {.why_unchecked = text("{}: {}", executor.name(), describe(failure)), .lacked_gpu_memory = lacked_gpu_memory};
}

Verdict reach_verdict(const Executors& executors, const Baseline& baseline, std::span<const Outcome> outcomes) {
  Verdict verdict;
  for (const TestCase& inputs : baseline.cases) verdict.test_shapes.push_back(inputs.shapes);
  std::vector<std::string> backends;
  std::vector<std::string> reasons;
  std::vector<std::string> short_of_memory;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    const Executor& executor = executors.all[i];
    if (!outcome.mismatches.empty()) {
      Verdict failed{Verdict::Status::Failed, outcome.mismatches.front().reason, runtime::name_of(executor.kind)};
      credit(failed, executor, baseline.original_runs[i], outcome);
      failed.test_shapes = {baseline.cases[outcome.mismatches.front().case_index].shapes};
      if (outcome.agreement.error > 0) failed.largest_error = outcome.agreement.error;
      return failed;
    }
    if (!outcome.why_unchecked.empty() || !outcome.agreement.has_evidence) {
      const std::string why = outcome.why_unchecked.empty() ? kNoEvidence : outcome.why_unchecked;
      add_once(outcome.lacked_gpu_memory ? short_of_memory : reasons, why);
      continue;
    }
    verdict.status = Verdict::Status::Verified;
    credit(verdict, executor, baseline.original_runs[i], outcome);
    verdict.largest_error = std::max(verdict.largest_error.value_or(0), outcome.agreement.error);
    add_once(backends, runtime::name_of(executor.kind));
    if (outcome.agreement.by_steps) add_once(reasons, kBySteps);
  }
  if (executors.needs_gpu && !verdict.on_gpu && !short_of_memory.empty()) {
    return {.reason = join(short_of_memory, "; "), .test_shapes = std::move(verdict.test_shapes)};
  }
  for (const std::string& why : short_of_memory) {
    reasons.push_back(verdict.status == Verdict::Status::Verified ? "not checked on " + why : why);
  }
  if (verdict.status == Verdict::Status::Verified || outcomes.empty()) add_once(reasons, executors.why_no_gpu);
  if (verdict.on_gpu) std::erase(backends, runtime::name_of(runtime::BackendKind::OrtCpu));
  verdict.backend = join(backends, ", ");
  verdict.reason = join(reasons, "; ");
  return verdict;
}

}  // namespace onnxvet::validate
