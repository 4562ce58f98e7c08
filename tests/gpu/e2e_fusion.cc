// Residual networks through `optimize` on the GPU: what fuses, what the table refuses, and what only running shows.

#include <gmock/gmock.h>

#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "runtime/backends.h"
#include "support/text.h"
#include "tests/gpu/fixture.h"
#include "validate/inputs/values.h"

namespace onnxvet::cuda {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kBlocks = 4;
constexpr int64_t kChannels = 16;

// Blocks of Conv, BatchNormalization, Add and Relu. `odd_conv` computes `c1` from `y1`, in the second block.
std::string residual_network(const std::string& odd_conv) {
  std::string body = "y0 = Identity(x)\n";
  std::string weights;
  for (int64_t i = 0; i < kBlocks; ++i) {
    body += i == 1 ? odd_conv : text("[conv{0}] c{0} = Conv <pads = [1, 1, 1, 1]> (y{0}, w{0})", i);
    body += text("\nn{0} = BatchNormalization(c{0}, v{0}, b{0}, b{0}, v{0}) a{0} = Add(n{0}, y{0}) y{1} = Relu(a{0})\n",
                 i, i + 1);
    weights += text("{1} float[1] w{0} = {{0}}, float[1] v{0} = {{0}}, float[1] b{0} = {{0}}", i, i == 0 ? "" : ",");
  }
  ir::Model model = model_of(
      text("(float[N,{0},12,12] x) => (float[N,{0},12,12] y{1}) <{2}> {{ {3} }}", kChannels, kBlocks, weights, body),
      17);
  for (ir::Value* value : model.graph->initializers()) {
    const ir::Ints dims = value->name[0] == 'w' ? ir::Ints{kChannels, kChannels, 3, 3} : ir::Ints{kChannels};
    const Range range = value->name[0] == 'v' ? Range{0.5, 1.5} : Range{-0.1, 0.1};
    value->declared.reset();
    model.graph->set_initializer(value, validate::random_tensor(ir::DType::Float32, dims, range, 0, value->name));
  }
  return ir::encode_model(model);
}

constexpr const char* kPlainConv = "[conv1] c1 = Conv <pads = [1, 1, 1, 1]> (y1, w1)";
constexpr const char* kGateConv = "p = GlobalAveragePool(y1) [conv1] c1 = Conv <pads = [1, 1, 1, 1]> (p, w1)";
constexpr const char* kAsymmetricConv = "[conv1] c1 = Conv <pads = [0, 0, 2, 2]> (y1, w1)";

class Fusion : public GpuTest {
 protected:
  // Optimizes, and expects the result to be verified on the GPU and free of faults there.
  static Report optimized(const char* odd_conv, Fuse fuse, bool constraints = true) {
    const OptimizeOptions options{
        .target = Target::OrtCuda, .fuse = fuse, .constraints = constraints, .run = {.require = Require::Gpu}};
    std::string output;
    Report report = optimize_to_bytes({"", residual_network(odd_conv)}, output, options);
    EXPECT_EQ(report.verdict.status, Verdict::Status::Verified) << report.verdict.reason;
    EXPECT_TRUE(report.verdict.on_gpu) << report.verdict.reason;
    EXPECT_THAT(report.verdict.nodes_on_cpu, IsEmpty());
    EXPECT_EQ(check({"", output}, {.run = options.run}).verdict.status, Verdict::Status::Verified);
    return report;
  }

  static uint64_t count(const Report& report, const std::string& op) {
    return report.after && report.after->operators.contains(op) ? report.after->operators.at(op) : 0;
  }
};

TEST_F(Fusion, EveryResidualBlockBecomesOneNode) {
  const Report report = optimized(kPlainConv, Fuse::Always);
  ASSERT_TRUE(report.after);
  EXPECT_EQ(report.after->nodes, kBlocks);
  EXPECT_EQ(count(report, "com.microsoft.FusedConv"), kBlocks);
  EXPECT_THAT(report.rejections, IsEmpty());
}

TEST_F(Fusion, IsDeclinedAsSlowerByDefault) {
  const Report report = optimized(kPlainConv, Fuse::Faster);
  EXPECT_EQ(count(report, "Conv"), kBlocks);
  EXPECT_EQ(count(report, "BatchNormalization"), 0);
  EXPECT_THAT(report.rejections, Contains(Field(&Rejection::by, Rejection::By::Cost)).Times(kBlocks));
}

TEST_F(Fusion, MeasuredKeepsEachOrRejectsItWithBothTimes) {
  if (const auto why = runtime::why_unavailable(runtime::BackendKind::OrtCuda)) GTEST_SKIP() << *why;
  const Report report = optimized(kPlainConv, Fuse::Measured);
  EXPECT_THAT(report.notes, testing::Each(testing::Not(HasSubstr("could not be timed"))));
  EXPECT_EQ(count(report, "com.microsoft.FusedConv") + report.rejections.size(), kBlocks);
  for (const Rejection& rejection : report.rejections) {
    EXPECT_EQ(rejection.by, Rejection::By::Cost);
    EXPECT_GT(rejection.fused_ms.value_or(0), rejection.unfused_ms.value_or(1));
  }
}

TEST_F(Fusion, AnAddendLargerThanTheConvsOutputStaysApart) {
  const Report report = optimized(kGateConv, Fuse::Always);
  EXPECT_EQ(count(report, "com.microsoft.FusedConv"), kBlocks - 1);
  ASSERT_EQ(report.rejections.size(), 1);
  EXPECT_NE(report.rejections[0].by, Rejection::By::Execution);
  EXPECT_THAT(report.rejections[0].nodes, Contains("conv1"));
  EXPECT_THAT(report.rejections[0].reason, HasSubstr("addend"));
}

TEST_F(Fusion, ExecutionCatchesWhatTheTableWasNotAsked) {
  const Report report = optimized(kAsymmetricConv, Fuse::Always, false);
  EXPECT_EQ(count(report, "com.microsoft.FusedConv"), kBlocks - 1);
  EXPECT_EQ(count(report, "BatchNormalization"), 0);
  ASSERT_EQ(report.rejections.size(), 1);
  const Rejection& rejection = report.rejections[0];
  EXPECT_EQ(rejection.by, Rejection::By::Execution);
  EXPECT_THAT(rejection.nodes, Contains("conv1"));
  EXPECT_THAT(rejection.fault, testing::Optional(AllOf(Field(&Fault::call, "cudnnAddTensor"),
                                                       Field(&Fault::status, HasSubstr("CUDNN_STATUS_BAD_PARAM")),
                                                       Field(&Fault::shapes, HasSubstr("16,12,12")))));
}

}  // namespace
}  // namespace onnxvet::cuda
