#include "validate/outcome.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::validate {
namespace {

std::string why_no_evidence(const Agreement& agreement) {
  const std::string first = agreement.outputs.empty() ? "there is none"
                                                      : text("'{}': {}", agreement.outputs.front().name,
                                                             agreement.outputs.front().proves_nothing);
  return text("each output proves nothing ({}); give real inputs with --test-data", first);
}

constexpr const char* kByNoise =
    "the outputs differ by more than the tolerance, but no more than rounding moves the original's own";

// Keeps the worse of each figure.
void merge(OutputVerdict& into, const OutputVerdict& other) {
  into.largest_error = std::max(into.largest_error, other.largest_error);
  into.tolerance = std::max(into.tolerance, other.tolerance);
  into.l2_error = std::max(into.l2_error, other.l2_error);
  into.noise_floor = std::max(into.noise_floor, other.noise_floor);
  if (other.cosine) into.cosine = std::min(into.cosine.value_or(1), *other.cosine);
  if (other.top_class_agreement)
    into.top_class_agreement = std::min(into.top_class_agreement.value_or(1), *other.top_class_agreement);
  if (other.proves_nothing.empty()) into.proves_nothing.clear();
}

void add_outputs(Verdict& verdict, const Agreement& agreement) {
  if (verdict.outputs.empty()) verdict.outputs = agreement.outputs;
  for (size_t i = 0; i < agreement.outputs.size(); ++i) {
    merge(verdict.outputs[i], agreement.outputs[i]);
    verdict.largest_error = std::max(verdict.largest_error.value_or(0), agreement.outputs[i].largest_error);
    verdict.noise_floor = std::max(verdict.noise_floor, agreement.outputs[i].noise_floor);
  }
}

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (!item.empty() && std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

bool lacked_gpu_memory(const Executor& executor, const runtime::Failure& failure) {
  return executor.on_gpu() && failure.kind == runtime::Failure::Kind::OutOfMemory;
}

// Gathers what the executors found, none of them a fault, into one verdict.
class Tally {
 public:
  Tally(const Executors& executors, const Baseline& baseline) : executors_(executors), baseline_(baseline) {
    for (const TestCase& inputs : baseline.cases) verdict_.test_shapes.push_back(inputs.shapes);
    verdict_.not_covered = baseline.unreached.gaps;
  }

  void add_unchecked(const std::string& why, bool for_memory) {
    add_once(for_memory ? short_of_memory_ : reasons_, why);
  }

  void add_agreement(size_t index, const Agreement& agreement, double tolerance,
                     const std::vector<std::string>& nodes_on_cpu) {
    if (!agreement.has_evidence()) return add_unchecked(why_no_evidence(agreement), false);
    add_run(index, nodes_on_cpu, tolerance);
    add_outputs(verdict_, agreement);
    if (verdict_.noise_floor) add_once(reasons_, kByNoise);
  }

  void add_run(size_t index, const std::vector<std::string>& nodes_on_cpu, std::optional<double> tolerance = {}) {
    const Executor& executor = executors_.all[index];
    verdict_.status = Verdict::Status::Verified;
    add_once(backends_, runtime::name_of(executor.kind));
    if (verdict_.on_gpu) return;  // the first GPU speaks for all: the CPU is its reference
    verdict_.on_gpu = executor.on_gpu();
    verdict_.device = baseline_.original_runs[index].device;
    if (tolerance) verdict_.tolerance = tolerance;
    verdict_.nodes_on_cpu = nodes_on_cpu;
  }

  Verdict finish() && {
    const bool verified = verdict_.status == Verdict::Status::Verified;
    if (executors_.needs_gpu && !verdict_.on_gpu && !short_of_memory_.empty()) {
      return {.reason = join(short_of_memory_, "; "), .test_shapes = std::move(verdict_.test_shapes)};
    }
    for (const std::string& why : short_of_memory_) reasons_.push_back(verified ? "not checked on " + why : why);
    if (verified || executors_.all.empty()) add_once(reasons_, executors_.why_no_gpu);
    if (verdict_.on_gpu) std::erase(backends_, runtime::name_of(runtime::BackendKind::OrtCpu));
    verdict_.backend = join(backends_, ", ");
    verdict_.reason = join(reasons_, "; ");
    return std::move(verdict_);
  }

 private:
  const Executors& executors_;
  const Baseline& baseline_;
  Verdict verdict_;
  std::vector<std::string> backends_;
  std::vector<std::string> reasons_;
  std::vector<std::string> short_of_memory_;
};

Verdict failed_on(const Executors& executors, const Baseline& baseline, size_t index, std::string reason) {
  return {.status = Verdict::Status::Failed,
          .reason = std::move(reason),
          .backend = runtime::name_of(executors.all[index].kind),
          .device = baseline.original_runs[index].device,
          .on_gpu = executors.all[index].on_gpu()};
}

}  // namespace

Outcome unchecked_outcome(const Executor& executor, const runtime::Failure& failure) {
  return {.why_unchecked = text("{}: {}", executor.name(), describe(failure)),
          .lacked_gpu_memory = lacked_gpu_memory(executor, failure)};
}

Verdict reach_verdict(const Executors& executors, const Baseline& baseline, std::span<const Outcome> outcomes) {
  Tally tally(executors, baseline);
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    if (!outcome.mismatches.empty()) {
      Verdict failed = failed_on(executors, baseline, i, outcome.mismatches.front().reason);
      add_outputs(failed, outcome.agreement);
      failed.tolerance = outcome.tolerance;
      failed.test_shapes = {baseline.cases[outcome.mismatches.front().case_index].shapes};
      failed.nodes_on_cpu = outcome.nodes_on_cpu;
      return failed;
    }
    if (outcome.why_unchecked.empty()) {
      tally.add_agreement(i, outcome.agreement, outcome.tolerance, outcome.nodes_on_cpu);
    } else {
      tally.add_unchecked(outcome.why_unchecked, outcome.lacked_gpu_memory);
    }
  }
  return std::move(tally).finish();
}

Verdict verdict_on_original(const Executors& executors, const Baseline& baseline, double tolerance) {
  if (!baseline.symptoms.empty()) {
    const Symptom& first = baseline.symptoms.front();
    const std::string place = first.node().empty() ? "" : text("{} '{}': ", first.op(), first.node());
    Verdict failed = failed_on(executors, baseline, first.executor, place + describe(first));
    for (const TestCase& inputs : baseline.cases) failed.test_shapes.push_back(inputs.shapes);
    return failed;
  }
  Tally tally(executors, baseline);
  // With no case from the reference, the others had nothing to run.
  for (size_t i = 0; i < executors.all.size() && (i == 0 || !baseline.cases.empty()); ++i) {
    const OriginalRun& run = baseline.original_runs[i];
    if (run.kind != OriginalRun::Kind::Works) {
      tally.add_unchecked(text("{}: {}", executors.all[i].name(), run.why),
                          lacked_gpu_memory(executors.all[i], *run.runs.failure));
    } else if (i == 0) {
      tally.add_run(i, run.runs.results.front().nodes_on_cpu);
    } else {
      tally.add_agreement(i, run.agreement, tolerance, run.runs.results.front().nodes_on_cpu);
    }
  }
  Verdict verdict = std::move(tally).finish();
  if (verdict.outputs.empty()) verdict.tolerance.reset();  // nothing was compared
  return verdict;
}

}  // namespace onnxvet::validate
