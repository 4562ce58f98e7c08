#include "runtime/gpu_memory.h"

#include <gmock/gmock.h>

#include "runtime/ort/messages.h"

namespace onnxvet::runtime {
namespace {

using Kind = Failure::Kind;

std::optional<GpuMemory> full() { return GpuMemory{3'000'000, 8'000'000'000}; }
std::optional<GpuMemory> roomy() { return GpuMemory{5'000'000'000, 8'000'000'000}; }

TEST(GpuMemory, AVagueFailureIsForMemoryOnlyOnAFullGpu) {
  const Failure vague{.message = "CUDNN failure 5000: CUDNN_STATUS_EXECUTION_FAILED"};
  EXPECT_EQ(with_memory_explained(vague, roomy).kind, Kind::Failed);
  const Failure explained = with_memory_explained(vague, full);
  EXPECT_EQ(explained.kind, Kind::OutOfMemory);
  EXPECT_EQ(explained.message, "out of GPU memory, with 3.0 MB of 8.0 GB free: " + vague.message);
  EXPECT_EQ(with_memory_explained(explained, full).message, explained.message);
}

TEST(GpuMemory, AFullGpuExcusesNoFaultOfTheModel) {
  for (const char* message :
       {"cudnnAddTensor: CUDNN_STATUS_BAD_PARAM", "CUDNN failure 3000: CUDNN_STATUS_NOT_SUPPORTED",
        "CUDA failure 9: invalid configuration argument", "CUDA failure 716: misaligned address",
        "CUBLAS failure 7: CUBLAS_STATUS_INVALID_VALUE", "the inner dimensions differ"}) {
    EXPECT_EQ(with_memory_explained(ort::parse_failure(Kind::Failed, message), full).kind, Kind::Failed) << message;
  }
}

TEST(GpuMemory, AFailedAllocationGetsTheSizes) {
  const Failure failure = ort::parse_failure(
      Kind::Refused,
      "/src/call.cc:1 std::conditional_t<A, void, B> ort::Call(T) [with T = int; std::conditional_t<A, void, B> = "
      "void] "
      "/src/call.cc:2 void ort::Call(T) CUBLAS failure 3: the resource allocation failed ; GPU=0 ; "
      "expr=cublasCreate(&h);");
  EXPECT_EQ(with_memory_explained(failure, roomy).message,
            "out of GPU memory, with 5.0 GB of 8.0 GB free: CUBLAS failure 3: the resource allocation failed");
}

}  // namespace
}  // namespace onnxvet::runtime
