#include "validate/outcome.h"

#include <gtest/gtest.h>

namespace onnxvet::validate {
namespace {

Verdict with_a_full_gpu(bool needs_gpu) {
  const Executors executors{.all = {{runtime::BackendKind::OrtCpu}, {runtime::BackendKind::Cuda}},
                            .needs_gpu = needs_gpu};
  const std::vector<Outcome> outcomes = {
      {.agreement = {.outputs = {{.name = "y"}}}},
      unchecked_outcome(executors.all[1], {runtime::Failure::Kind::OutOfMemory, "out of GPU memory"})};
  return reach_verdict(executors, {.original_runs = std::vector<OriginalRun>(2)}, outcomes);
}

TEST(Verdict, AFullGpuLeavesWhatTheCpuFound) {
  const Verdict verdict = with_a_full_gpu(false);
  EXPECT_EQ(verdict.status, Verdict::Status::Verified);
  EXPECT_FALSE(verdict.on_gpu);
  EXPECT_EQ(verdict.reason, "not checked on cuda: out of GPU memory");
}

TEST(Verdict, AFullGpuThatWasDemandedIsNotChecked) {
  const Verdict verdict = with_a_full_gpu(true);
  EXPECT_EQ(verdict.status, Verdict::Status::NotChecked);
  EXPECT_EQ(verdict.reason, "cuda: out of GPU memory");
}

}  // namespace
}  // namespace onnxvet::validate
