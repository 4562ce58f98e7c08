#include "validate/lost_kernel.h"

#include <gtest/gtest.h>

#include "runtime/ort/messages.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendKind;
using Kind = runtime::Failure::Kind;

TEST(LostKernel, ASessionThatDoesNotOpenOnTheCudaProviderIsNoMatterOfTheMachine) {
  const runtime::Failure at_load = runtime::ort::parse_failure(
      Kind::Unsupported, "Failed to find kernel for LayerNormalization(1) (node:'norm' ep:'CUDAExecutionProvider').");
  EXPECT_TRUE(runtime_lacks_kernel({BackendKind::OrtCuda}, at_load));
  EXPECT_FALSE(runtime_lacks_kernel({BackendKind::Cuda}, at_load));
}

TEST(LostKernel, ABuildWithoutCodeForThisGpuIs) {
  const runtime::Failure no_code = runtime::ort::parse_failure(
      Kind::Failed,
      "Non-zero status code returned while running Relu node. Name:'r' Status Message: no kernel image is available");
  ASSERT_EQ(no_code.kind, Kind::Unsupported);
  EXPECT_FALSE(runtime_lacks_kernel({BackendKind::OrtCuda}, no_code));
}

}  // namespace
}  // namespace onnxvet::validate
