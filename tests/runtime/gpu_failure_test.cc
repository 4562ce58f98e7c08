#include "runtime/gpu_failure.h"

#include <gmock/gmock.h>

#include "runtime/ort/messages.h"

namespace onnxvet::runtime {
namespace {

using Kind = Failure::Kind;

std::optional<GpuMemory> full() { return GpuMemory{3'000'000, 8'000'000'000}; }
std::optional<GpuMemory> roomy() { return GpuMemory{5'000'000'000, 8'000'000'000}; }

TEST(GpuMemory, AVagueFailureIsForMemoryOnlyOnAFullGpu) {
  const Failure vague = ort::parse_failure(Kind::Failed, "CUDNN failure 5000: CUDNN_STATUS_EXECUTION_FAILED");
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

TEST(GpuMemory, TheHostsMemoryIsNotCalledTheGpus) {
  const Failure unshared{Kind::OutOfMemory, "cannot share 2.0 GB with the worker: Cannot allocate memory"};
  for (const Failure& host : {unshared, ort::parse_failure(Kind::Failed, "std::bad_alloc")}) {
    EXPECT_EQ(with_memory_explained(host, full).kind, Kind::OutOfMemory);
    EXPECT_EQ(with_memory_explained(host, full).message, host.message);
  }
}

TEST(GpuMemory, PinnedMemoryIsTheHostsUnlessTheGpuIsFull) {
  for (const char* message : {"CUDA failure 2: out of memory ; GPU=0 ; expr=cudaMallocHost((void**)&p, size);",
                              "CUDNN failure 4004: CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED"}) {
    const Failure pinned = ort::parse_failure(Kind::Failed, message);
    EXPECT_EQ(with_memory_explained(pinned, roomy).kind, Kind::OutOfMemory) << message;
    EXPECT_EQ(with_memory_explained(pinned, roomy).message, pinned.message);
    EXPECT_THAT(with_memory_explained(pinned, full).message, testing::StartsWith("out of GPU memory"));
  }
}

TEST(GpuFailure, OnlyAFaultInAKernelSpoilsTheContext) {
  EXPECT_TRUE(ort::parse_failure(Kind::Failed, "CUDA failure 716: misaligned address").spoils_gpu);
  EXPECT_TRUE(with_gpu_signs({}, "cudaErrorIllegalAddress").spoils_gpu);
  EXPECT_TRUE(with_gpu_signs({}, "CUDNN_STATUS_EXECUTION_FAILED_CUDART").spoils_gpu);
  EXPECT_FALSE(with_gpu_signs({}, "CUDNN_STATUS_BAD_PARAM").spoils_gpu);
}

}  // namespace
}  // namespace onnxvet::runtime
