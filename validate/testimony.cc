#include "validate/testimony.h"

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

void credit(Verdict& verdict, const Witness& witness, const Standing& standing, const Testimony& testimony) {
  // The first GPU speaks for all: the CPU is its reference.
  if (verdict.on_gpu) return;
  verdict.on_gpu = witness.on_gpu();
  verdict.device = standing.device;
  verdict.tolerance = testimony.tolerance;
  verdict.nodes_on_cpu = testimony.nodes_on_cpu;
}

}  // namespace

Testimony abstain(const Witness& witness, const runtime::Failure& failure) {
  const bool lacked_gpu_memory = witness.on_gpu() && failure.kind == runtime::Failure::Kind::OutOfMemory;
  return {.abstention = text("{}: {}", witness.name(), describe(failure)), .lacked_gpu_memory = lacked_gpu_memory};
}

Verdict reach_verdict(const Panel& panel, const Baseline& baseline, std::span<const Testimony> testimonies) {
  Verdict verdict;
  for (const TestCase& inputs : baseline.cases) verdict.test_shapes.push_back(inputs.shapes);
  std::vector<std::string> backends;
  std::vector<std::string> reasons;
  std::vector<std::string> short_of_memory;
  for (size_t i = 0; i < testimonies.size(); ++i) {
    const Testimony& testimony = testimonies[i];
    const Witness& witness = panel.witnesses[i];
    if (!testimony.objections.empty()) {
      Verdict failed{Verdict::Status::Failed, testimony.objections.front().reason, runtime::name_of(witness.kind)};
      credit(failed, witness, baseline.standings[i], testimony);
      failed.test_shapes = {baseline.cases[testimony.objections.front().case_index].shapes};
      if (testimony.agreement.error > 0) failed.largest_error = testimony.agreement.error;
      return failed;
    }
    if (!testimony.abstention.empty() || !testimony.agreement.has_evidence) {
      const std::string why = testimony.abstention.empty() ? kNoEvidence : testimony.abstention;
      add_once(testimony.lacked_gpu_memory ? short_of_memory : reasons, why);
      continue;
    }
    verdict.status = Verdict::Status::Verified;
    credit(verdict, witness, baseline.standings[i], testimony);
    verdict.largest_error = std::max(verdict.largest_error.value_or(0), testimony.agreement.error);
    add_once(backends, runtime::name_of(witness.kind));
    if (testimony.agreement.by_steps) add_once(reasons, kBySteps);
  }
  if (panel.needs_gpu && !verdict.on_gpu && !short_of_memory.empty()) {
    return {.reason = join(short_of_memory, "; "), .test_shapes = std::move(verdict.test_shapes)};
  }
  for (const std::string& why : short_of_memory) {
    reasons.push_back(verdict.status == Verdict::Status::Verified ? "not checked on " + why : why);
  }
  if (verdict.status == Verdict::Status::Verified || testimonies.empty()) add_once(reasons, panel.why_no_gpu);
  if (verdict.on_gpu) std::erase(backends, runtime::name_of(runtime::BackendKind::OrtCpu));
  verdict.backend = join(backends, ", ");
  verdict.reason = join(reasons, "; ");
  return verdict;
}

}  // namespace onnxvet::validate
