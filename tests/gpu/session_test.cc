#include <gmock/gmock.h>

#include "tests/gpu/fixture.h"

namespace onnxvet::cuda {
namespace {

using runtime::Failure;
using testing::ElementsAre;
using testing::HasSubstr;
using Session = GpuTest;

runtime::Feeds feed(const std::string& name, const ir::Tensor& tensor) { return {{name, {.tensors = {tensor}}}}; }

constexpr const char* kDeterminant = "(float[3,3] x) => (y) { r = Relu(x) d = Det(r) y = Neg(d) }";

TEST_F(Session, RunsANodeWithoutAKernelOnTheCpuAndSaysSo) {
  const ir::Model model = model_of(kDeterminant);
  const runtime::Feeds feeds = seeded_feeds(model);
  const runtime::RunResult result = gpu().open(model, {})->run(feeds);
  EXPECT_THAT(result.nodes_on_cpu, ElementsAre("Det:d"));
  expect_same(cpu().open(model, {})->run(feeds), result, 1e-5);
}

TEST_F(Session, LeavesADilatedPoolWithSamePadsToTheCpu) {
  const ir::Model model =
      model_of(R"((float[1,1,8] x) => (y) { y = MaxPool<kernel_shape=[3], dilations=[2], auto_pad="SAME_UPPER">(x) })");
  const runtime::Feeds feeds = seeded_feeds(model);
  expect_same(cpu().open(model, {})->run(feeds), gpu().open(model, {})->run(feeds), 0);
}

TEST_F(Session, GivesARangeThatEndsOnARoundingErrorTheCpusLength) {
  const ir::Model model =
      model_of("() => (y) <float a = {-0.5}, float b = {0.7}, float c = {0.2}> { y = Range(a, b, c) }");
  expect_same(cpu().open(model, {})->run({}), gpu().open(model, {})->run({}), 1e-5);
}

TEST_F(Session, RefusesThatNodeByNameWithTheFallbackOff) {
  const Failure failure = failure_of(model_of(kDeterminant), {}, {.cpu_fallback = false});
  EXPECT_EQ(failure.kind, Failure::Kind::Unsupported);
  EXPECT_EQ(failure.op, "Det");
}

TEST_F(Session, NamesTheNodeWhoseIndexIsOutOfRangeAndGoesOnWorking) {
  const ir::Model model = model_of("(int64[1] i) => (y) <float[2] t = {5, 6}> { g = Gather(t, i) y = Neg(g) }");
  EXPECT_EQ(failure_of(model, feed("i", ir::Tensor::list({2}))).node, "Gather:g");
  EXPECT_EQ(gpu().open(model, {})->run(feed("i", ir::Tensor::list({-1}))).outputs[0].tensors[0].at(0), -6);
}

TEST_F(Session, NamesTheShapesOfAnInvalidNode) {
  const ir::Model model = model_of("(float[2,3] a, float[4,5] b) => (y) { y = MatMul(a, b) }");
  const Failure failure = failure_of(model, seeded_feeds(model));
  EXPECT_EQ(failure.kind, Failure::Kind::Failed);
  EXPECT_EQ(failure.shapes, "float[2,3], float[4,5]");
}

TEST_F(Session, OutOfMemoryGivesTheSizesAndLeavesTheBackendUsable) {
  const ir::Model model = model_of("(int64[1] size) => (y) { all = ConstantOfShape(size) y = ReduceSum(all) }");
  const Failure failure = failure_of(model, feed("size", ir::Tensor::list({int64_t{1} << 38})));
  EXPECT_EQ(failure.kind, Failure::Kind::OutOfMemory);
  EXPECT_THAT(failure.message, HasSubstr("B more is needed"));
  EXPECT_EQ(failure.node, "ConstantOfShape:all");
  EXPECT_EQ(gpu().open(model, {})->run(feed("size", ir::Tensor::list({1000}))).outputs[0].tensors[0].at(0), 0);
}

TEST_F(Session, DoesNotReplayAShapeThatDependsOnData) {
  const ir::Model model = model_of("(int64[3] x) => (y) { y = NonZero(x) }");
  const auto session = gpu().open(model, {});
  session->time(feed("x", ir::Tensor::list({1, 1, 1})), 1, false);
  EXPECT_THAT(session->run(feed("x", ir::Tensor::list({0, 7, 0}))).outputs[0].tensors[0].ints(), ElementsAre(1));
}

// ONNX Runtime is no reference here: older releases give the mean of the values.
TEST_F(Session, AQueryThatMaySeeNoKeyGivesZeros) {
  const ir::Model model = model_of(R"((float[1,1,2,1] q) => (y)
    <float[1,1,2,1] v = {3, 5}, bool[2,2] mask = {0, 0, 0, 1}> { y = Attention(q, v, v, mask) })",
                                   23);
  EXPECT_THAT(gpu().open(model, {})->run(seeded_feeds(model)).outputs[0].tensors[0].doubles(), ElementsAre(0, 5));
}

// The CPU provider has no kernel for it.
TEST_F(Session, RunsAndProbesAConvolutionWithTheChannelsLast) {
  const std::string signature = "(float[2,9,8,4] x, float[6,3,2,2] w, float[6] b) => (y)";
  const ir::Model model = model_of(signature + "{ y = com.microsoft.NhwcConv<group=2, pads=[1,0,1,0]>(x, w, b) }");
  const ir::Model spelled_out =
      model_of(signature + R"({ t = Transpose<perm=[0,3,1,2]>(x) v = Transpose<perm=[0,3,1,2]>(w)
    c = Conv<group=2, pads=[1,0,1,0]>(t, v, b) y = Transpose<perm=[0,2,3,1]>(c) })");
  const runtime::Feeds feeds = seeded_feeds(model);
  const runtime::RunResult result = gpu().open(model, {.probe = true})->run(feeds);
  expect_same(cpu().open(spelled_out, {})->run(feeds), result, 1e-4);
  EXPECT_THAT(result.probe_failures, testing::IsEmpty());

  const ir::Model too_deep =
      model_of("(float[1,3,3,3,3,2] x, float[2,2,2,2,2,2] w) => (y) { y = com.microsoft.NhwcConv(x, w) }");
  EXPECT_EQ(gpu().open(too_deep, {.probe = true})->run(seeded_feeds(too_deep)).probe_failures.size(), 1);
}

// The CPU provider has no kernel for it.
TEST_F(Session, RunsAndProbesASoftmaxWithABias) {
  const std::string signature = "(float[2,3,1500] x, float[2,1,1500] a, float[1,3,1500] b) => (y, z)";
  const ir::Model model = model_of(signature + R"({ y = com.microsoft.BiasSoftmax<axis=2, is_inner_broadcast=1>(x, a)
    z = com.microsoft.BiasSoftmax<axis=2, is_inner_broadcast=0>(x, b) })");
  const ir::Model spelled_out = model_of(signature + "{ s = Add(x, a) y = Softmax(s) t = Add(x, b) z = Softmax(t) }");
  const runtime::Feeds feeds = seeded_feeds(model);
  const runtime::RunResult result = gpu().open(model, {.probe = true})->run(feeds);
  expect_same(cpu().open(spelled_out, {})->run(feeds), result, 1e-4);
  EXPECT_THAT(result.probe_failures, testing::IsEmpty());
}

// Each of these runs on ONNX Runtime 1.30's CUDA provider.
TEST_F(Session, TheProbePassesAttentionThatCudnnTakes) {
  const ir::Model model = model_of(R"((float16[2,5,128] q, float16[2,5,64] k, float16[128,384] w, float16[384] b,
    float16[2,4,1,32] step, float16[2,2,9,32] cache) => (m, p, g, a) <int32[2] last = {4, 4}, int32 total = {5}, int64[2] filled = {9, 3}> {
    m = com.microsoft.MultiHeadAttention<num_heads=2>(q, q, k)
    p = com.microsoft.Attention<num_heads=4>(q, w, b)
    g, keys, values = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(q, k, k, "", "", last, total)
    a = Attention(step, cache, cache, "", "", "", filled) })",
                                   24);
  EXPECT_THAT(gpu().open(model, {.probe = true})->run(seeded_feeds(model)).probe_failures, testing::IsEmpty());
}

TEST_F(Session, TimesEachNode) {
  const ir::Model model = model_of("(float[64] x) => (y) { r = Relu(x) y = Exp(r) }");
  const runtime::Timing timing = gpu().open(model, {})->time(seeded_feeds(model), 3, true);
  EXPECT_THAT(timing.node_ms, ElementsAre(testing::Key("Relu:r"), testing::Key("Exp:y")));
}

TEST_F(Session, TheProbeReportsEachFusedConvThatOverPaddingBreaksAndTheValuesStayRight) {
  const ir::Model model = model_of(R"((float[1,4,8,8] x, float[4,4,2,2] w, float[4,4,1,1] v, float[4] b) => (y) {
    first = com.microsoft.FusedConv<activation="Relu", pads=[0,0,1,1]>(x, w, b, x)
    sound = com.microsoft.FusedConv<activation="Relu">(first, v, b, x)
    y = com.microsoft.FusedConv<activation="Relu", pads=[0,0,1,1]>(sound, w, b, x) })");
  const runtime::Feeds feeds = seeded_feeds(model);
  const runtime::RunResult result = gpu().open(model, {.probe = true})->run(feeds);
  expect_same(cpu().open(model, {})->run(feeds), result, 1e-4);
  ASSERT_EQ(result.probe_failures.size(), 2);
  EXPECT_EQ(result.probe_failures[0].node, "FusedConv:first");
  const Failure& failure = result.probe_failures[1];
  EXPECT_EQ(failure.node, "FusedConv:y");
  EXPECT_EQ(failure.call, "cudnnAddTensor");
  EXPECT_EQ(failure.status, "CUDNN_STATUS_BAD_PARAM");
  EXPECT_THAT(failure.shapes, HasSubstr("[1,4,8,8] to [1,4,9,9]"));
}

}  // namespace
}  // namespace onnxvet::cuda
