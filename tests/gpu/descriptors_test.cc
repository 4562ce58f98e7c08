#include "runtime/cuda/engine/executor.h"
#include "runtime/cuda/libraries/cudnn.h"
#include "runtime/cuda/ops/einsum.h"
#include "runtime/cuda/probe/probe.h"
#include "tests/gpu/fixture.h"

// The probe's descriptor calls, made on the real cuDNN. They need no GPU.
namespace onnxvet::cuda {
namespace {

struct Case {
  const char* name;
  const char* graph;
  const char* call;
  const char* status = "CUDNN_STATUS_BAD_PARAM";
};

const std::vector<Case> kCases = {
    {"AddendOfBatch0", R"((float[0,2,5,5] x, float[3,2,3,3] w, float[3] b, float[0,3,3,3] z) => (y) {
      y = com.microsoft.FusedConv<activation="Relu">(x, w, b, z) })",
     "cudnnSetTensorNdDescriptor"},
    {"NegativeSamePad", R"((float[1,2,8,8] x, float[2,2,1,1] w) => (y) {
      y = com.microsoft.FusedConv<activation="Relu", auto_pad="SAME_UPPER", strides=[4,4]>(x, w) })",
     "cudnnSetConvolutionNdDescriptor"},
    {"EmptyBatchNormalization", "(float[0,2,3,3] x, float[2] p) => (y) { y = BatchNormalization(x, p, p, p, p) }",
     "cudnnSetTensorNdDescriptor"},
    {"WideLrn", "(float[1,20,3,3] x) => (y) { y = LRN<size=17>(x) }", "cudnnSetLRNDescriptor"},
    {"ReductionOfRank9", "(float[2,2,2,2,2,2,2,2,2] x) => (y) { y = ReduceMax(x) }", "cudnnSetTensorNdDescriptor",
     "CUDNN_STATUS_NOT_SUPPORTED"},
    {"LstmOfNoSteps", "(float[0,1,2] x, float[1,8,2] w) => (y) { y = LSTM<hidden_size=2>(x, w, w) }",
     "cudnnSetRNNDataDescriptor"},
    {"GruOf70000Steps",
     "(float[70000,1,2] x, float[1,6,2] w) => (y) { y = GRU<hidden_size=2, linear_before_reset=1>(x, w, w) }",
     "cudnnSetRNNDataDescriptor", "CUDNN_STATUS_NOT_SUPPORTED"},
};

std::optional<runtime::Failure> probe_first_node(const ir::Model& model) {
  const Program program(model, Tensor::constant);
  Executor executor(program, {}, nullptr);
  const runtime::Feeds feeds = seeded_feeds(model);
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    executor.assign(program.main.inputs[i], Tensor::constant(feeds.at(program.inputs[i].name).tensors[0]));
  }
  return probe(Call(executor, program.steps.front()));
}

class Descriptors : public testing::TestWithParam<Case> {
  void SetUp() override {
    try {
      cudnn::version();
    } catch (const runtime::BackendError& error) {
      GTEST_SKIP() << error.what();
    }
  }
};

TEST_P(Descriptors, AreRefusedAsInOnnxRuntime) {
  const runtime::Failure failure = probe_first_node(model_of(GetParam().graph)).value_or(runtime::Failure());
  EXPECT_EQ(failure.kind, runtime::Failure::Kind::Probe);
  EXPECT_EQ(failure.call, GetParam().call);
  EXPECT_EQ(failure.status, GetParam().status);
}

INSTANTIATE_TEST_SUITE_P(Cases, Descriptors, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

TEST(Probe, PassesANodeForWhichTheProviderCallsNothing) {
  EXPECT_FALSE(probe_first_node(model_of("(float[0,2,5,5] x, float[3,2,3,3] w) => (y) { y = Conv(x, w) }")));
}

TEST(Probe, PassesANodeThatTheProviderLeavesToTheCpu) {
  EXPECT_TRUE(probe_first_node(model_of("(float[0] x) => (y) { y = ReduceProd<keepdims=0>(x) }")));
  EXPECT_FALSE(probe_first_node(model_of("(int64[0] x) => (y) { y = ReduceProd<keepdims=0>(x) }")));
}

TEST(Probe, FindsWhatAnEinsumSumsOutsideItsProducts) {
  const auto zeros = [](const Dims& dims) { return Tensor::constant(ir::Tensor::filled(DType::Float32, dims, 0)); };
  EXPECT_TRUE(lone_sums("ij,jk->ik", {zeros({2, 3}), zeros({3, 4})}).empty());
  const std::vector<LoneSum> sums = lone_sums("cb...a,bd->...ad", {zeros({2, 3, 4, 5}), zeros({3, 6})});
  ASSERT_EQ(sums.size(), 1);
  EXPECT_EQ(sums[0].before, (Dims{4, 2, 3, 5, 1}));
  EXPECT_EQ(sums[0].after, (Dims{4, 1, 3, 5, 1}));
}

}  // namespace
}  // namespace onnxvet::cuda
