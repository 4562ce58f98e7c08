// What the user is told when the GPU's memory runs out.

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <set>

#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "runtime/backends.h"
#include "tests/gpu/fixture.h"

namespace onnxvet::cuda {
namespace {

using Status = Verdict::Status;
using OutOfMemory = GpuTest;

const auto kGivesTheSizes = testing::ContainsRegex("out of GPU memory.*B of [0-9.]+ GB free");

// Takes the GPU's memory, as another program would.
class Ballast {
 public:
  void leave(size_t megabytes) {
    size_t free = 0;
    size_t total = 0;
    ASSERT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
    if (free <= megabytes << 20) return;
    void* block = nullptr;
    ASSERT_EQ(cudaMalloc(&block, free - (megabytes << 20)), cudaSuccess);
    blocks_.emplace_back(block, cudaFree);
  }

 private:
  std::vector<std::shared_ptr<void>> blocks_;
};

TEST_F(OutOfMemory, AModelLargerThanTheGpuIsNotChecked) {
  const ir::Model huge = model_of(R"((float[1] x) => (float[1] y) <int64[1] size = {274877906944}> {
    all = Expand(x, size) y = ReduceSum(all) })");
  const ModelSource model{"", ir::encode_model(huge)};
  const Report report = compare(model, model, {.backend = BackendChoice::Cuda, .cpu_reference = false});
  EXPECT_EQ(report.verdict.status, Status::NotChecked);
  EXPECT_THAT(report.verdict.reason, testing::AllOf(kGivesTheSizes, testing::HasSubstr("1.1 TB more is needed")));
  EXPECT_FALSE(report.requirement_met);
}

class OutOfMemoryOn : public GpuTest, public testing::WithParamInterface<BackendChoice> {};

// At each level another step fails: a tensor, a library's kernels, its handle, and at last the CUDA context.
TEST_P(OutOfMemoryOn, AGpuThatOthersFillIsNoFaultOfTheModel) {
  if (!std::getenv("ONNXVET_FILL_GPU")) GTEST_SKIP() << "it takes all of the GPU's memory: set ONNXVET_FILL_GPU=1";
  if (GetParam() == BackendChoice::OrtCuda) {
    if (const auto why = runtime::why_unavailable(runtime::BackendKind::OrtCuda)) GTEST_SKIP() << *why;
  }
  const ir::Model network = model_of(R"((float[4,32,128,128] x, float[32,32,3,3] w, float[32] b, float[63,512] m)
    => (float[4,32,63,512] y) { c = Conv(x, w, b) p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c) y = MatMul(p, m) })");
  const ModelSource model{"", ir::encode_model(network)};
  Ballast ballast;
  std::set<Status> seen;
  for (const size_t megabytes : {4000, 1000, 900, 850, 800, 750, 700, 670, 640, 610, 580, 560, 540, 400, 50}) {
    ballast.leave(megabytes);
    const Report report = check(model, {.run = {.backend = GetParam()}});
    SCOPED_TRACE(testing::Message() << megabytes << " MB: " << report.verdict.reason);
    seen.insert(report.verdict.status);
    for (const Finding& finding : report.findings) ADD_FAILURE() << finding.id << ": " << finding.cause;
    if (!report.verdict.on_gpu) {
      EXPECT_THAT(report.verdict.reason, kGivesTheSizes);
    }
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAre(Status::Verified, Status::NotChecked));
}

INSTANTIATE_TEST_SUITE_P(Backends, OutOfMemoryOn, testing::Values(BackendChoice::Cuda, BackendChoice::OrtCuda),
                         [](const auto& info) { return info.param == BackendChoice::Cuda ? "Cuda" : "OrtCuda"; });

}  // namespace
}  // namespace onnxvet::cuda
