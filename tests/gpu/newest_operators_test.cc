#include <cmath>

#include "ir/copy.h"
#include "passes/engine/driver.h"
#include "support/text.h"
#include "target/registry.h"
#include "tests/gpu/fixture.h"
#include "validate/comparison.h"
#include "validate/tolerances.h"

// The operators of opsets 25 to 29. ONNX Runtime lacks most, so the reference is the model converted to opset 24.
namespace onnxvet::cuda {
namespace {

struct Case {
  const char* name;
  const char* graph;
};

const std::vector<Case> kCases = {
    {"SlidingWindows",
     R"((float[2,4,40,8] q, float[2,2,40,8] k, float[2,2,40,8] v, float[2,2,9,8] old, bool[40,49] mask)
      => (a, b, c, keys, values) { a = Attention<left_window_size=3, right_window_size=5>(q, k, v)
      b = Attention<right_window_size=0>(q, k, v)
      c, keys, values = Attention<left_window_size=1, is_causal=1>(q, k, v, mask, old, old) })"},
    {"WindowInAFixedCache", R"((float[2,2,3,8] q, float[2,2,20,8] k, float[2,2,20,8] v) => (a, b)
      <int64[2] valid = {17, 5}> { a = Attention<left_window_size=2, is_causal=1>(q, k, v, "", "", "", valid)
      b = Attention<is_causal=1>(q, k, v, "", "", "", valid) })"},
    {"GemmOfAnyRank", R"((float[2,3,5,5] x, float[5] row, float[5,7] w, float[7,5] t, float[3,1,7] c) => (a, b, d) {
      a = Gemm<alpha=0.5, beta=2.0>(x, w, c) b = Gemm<transA=1, transB=1>(x, t) d = Gemm<transA=1>(row, w) })"},
    {"GatesAndLogarithms", R"((float[3,700] x, float[3,700] g) => (a, b, c, e, l, s, t) <float tiny = {1e-9}> {
      a = SwiGLU<alpha=1.5>(g, x) b = GeGLU(g, x) c = GeGLU<approximate="tanh">(g, x) small = Mul(x, tiny)
      e = Expm1(small) l = Log1p(small) s = LogCumSumExp<axis=1>(x) t = LogCumSumExp(x) })"},
    {"RemaindersAndShifts", R"((float[600] x, float[600] d) => (m, l, r) <float many = {1e6}, float few = {40}> {
      m = Mod(x, d) wide = Mul(x, many) n = Cast<to=6>(wide) far = Mul(d, few) by = Cast<to=6>(far)
      l = BitShift<direction="LEFT">(n, by) r = BitShift<direction="RIGHT">(n, by) })"},
    {"ScatterMeans",
     R"((float[4,3] x, float[500,3] u, bool[500,3] coin, bool[500,1] row) => (a, b, c) <float k = {99}> {
      i = Cast<to=6>(coin) a = ScatterElements<reduction="mean">(x, i, u) j = Cast<to=6>(row)
      b = ScatterND<reduction="mean">(x, j, u) kx = Mul(x, k) ku = Mul(u, k) n = Cast<to=6>(kx) m = Cast<to=6>(ku)
      c = ScatterElements<reduction="mean">(n, i, m) })"},
    {"Experts", R"((float[50,6] x, float[3,6,5] w, float[3,5,6] t, float[3,5] bias, bool[50,2] coin) => (a, b) {
      i = Cast<to=7>(coin) j = Add(i, i) a = GroupedMatMul(x, w, i, bias) b = GroupedMatMul<transB=1>(x, t, j) })"},
    {"CausalConvolutions", R"((float[2,6,30] x, float[6,1,4] w, float[6] bias, float[2,6,9] past) => (a, s, b, t) {
      a, s = CausalConvWithState<dilation=3, activation="silu">(x, w, bias, past) b, t = CausalConvWithState(x, w) })"},
    {"LinearAttention", R"((float[2,9,8] q, float[2,9,8] k, float[2,9,12] v, float[2,4,4,3] past, float[2,9,4] g)
      => (a, s, all, b, t) { a, s, all = LinearAttention<q_num_heads=2, kv_num_heads=2, v_num_heads=4>(q, k, v, past, g, g)
      b, t = LinearAttention<q_num_heads=2, kv_num_heads=2, update_rule="linear", scale=0.3>(q, k, v) })"},
    {"LayoutAndStatistics", R"((float[2,3,4,6] x) => (a, b, w) <int64 size = {400}> {
      a = SpaceToDepth<blocksize=2, mode="CRD">(x) b = MeanVarianceNormalization<epsilon=0.5, axes=[-1]>(x)
      w = HammingWindow<periodic=0>(size) })"},
};

ir::Model converted_down(const ir::Model& model) {
  ir::Model older = ir::copy_model(model);
  const passes::Rules rules =
      passes::select_rules(passes::builtin_rules(), {.only = {"opset/convert"}}, target::portable_spec());
  passes::run_rules(older, rules, {.settings = {.opset = 24}});
  return older;
}

class NewestOperators : public GpuTest, public testing::WithParamInterface<Case> {};

TEST_P(NewestOperators, MatchTheirConversionOnTheCpu) {
  const ir::Model model = model_of(GetParam().graph, 29);
  const auto reference = cpu().open(converted_down(model), {});
  const auto session = gpu().open(model, {.cpu_fallback = false});
  const runtime::Feeds first = seeded_feeds(model);
  expect_same(reference->run(first), session->run(first), validate::default_tolerance(model));

  session->time(first, 1, false);
  const runtime::Feeds second = seeded_feeds(model, {.seed = 1});
  expect_same(reference->run(second), session->run(second), validate::default_tolerance(model));
}

INSTANTIATE_TEST_SUITE_P(Cases, NewestOperators, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

// `checksum` is what ONNX 1.24's reference gives for two blocks of `sample_bytes`.
struct Format {
  const char* name;
  int64_t elements;
  int64_t bytes;
  double checksum;
};

constexpr Format kFormats[] = {
    {"q1_0", 128, 18, -33878.6311},    {"q2_0", 64, 18, 9543.1697},       {"q4_0", 32, 18, 537.5641},
    {"q4_1", 32, 20, -65894.5995},     {"q5_0", 32, 22, 17812.3885},      {"q5_1", 32, 24, -61429.1317},
    {"q8_0", 32, 34, -9207.4495},      {"q8_1", 32, 36, -4947.8958},      {"q2_k", 256, 84, 1462652.9118},
    {"q3_k", 256, 110, -107656.3141},  {"q4_k", 256, 144, -1311427.2665}, {"q5_k", 256, 176, 364160.1918},
    {"q6_k", 256, 210, 41126.9877},    {"q8_k", 256, 292, 24119.8034},    {"iq4_nl", 32, 18, 661.4908},
    {"iq4_xs", 256, 136, -50263.3254}, {"tq1_0", 256, 54, -148523.3544},  {"tq2_0", 256, 66, 59250.4382},
    {"mxfp4", 32, 17, 4641.6852},      {"nvfp4", 64, 36, 11229.7822},
};

// An odd byte may hold a scale's exponent. Without its second bit, that is never infinite.
ir::Tensor sample_bytes(int64_t count) {
  ir::Ints bytes;
  for (int64_t i = 0; i < count; ++i)
    bytes.push_back(((i * i * 29) + (i * 83) + 57) % 251 & (i % 2 == 1 ? 0xBF : 0xFF));
  return ir::Tensor::from_ints(ir::DType::UInt8, {count}, bytes);
}

// It changes with the sign, size and place of every element, however much their sizes differ.
double checksum_of(const ir::Tensor& values) {
  double sum = 0;
  for (int64_t i = 0; i < values.count(); ++i) {
    const double value = values.at(i);
    if (value != 0)
      sum += std::sqrt(static_cast<double>(i + 1)) * std::copysign(200 + std::log2(std::abs(value)), value);
  }
  return sum;
}

ir::Model decoder_of(std::string_view format, int64_t elements, int64_t bytes) {
  return model_of(text(R"((uint8[{}] x) => (y) {{ y = DequantizePacked<format="gguf:{}", shape=[2,{}]>(x) }})",
                       2 * bytes, format, elements),
                  29);
}

using Newest = GpuTest;

TEST_F(Newest, PackedWeightsDecodeAsInOnnxsReference) {
  for (const auto& [name, elements, bytes, checksum] : kFormats) {
    const auto session = gpu().open(decoder_of(name, elements, bytes), {.cpu_fallback = false});
    const runtime::RunResult result = session->run({{"x", {.tensors = {sample_bytes(2 * bytes)}}}});
    EXPECT_NEAR(checksum_of(result.outputs.at(0).tensors.at(0)), checksum, 1e-3) << name;
  }
}

// Their conversion sums unsigned integers, for which ONNX Runtime has no kernel.
TEST_F(Newest, CodesPackAsInOnnxsReferenceAndUnpackAgain) {
  const ir::Model model = model_of(R"((uint8[5,301,2] x) => (a, b, c, d) <int64 count = {301}> {
      a = Pack<bits=3, axis=1>(x) b = Unpack<bits=3, axis=1>(a, count)
      c = Pack<radix=3, group_size=7, axis=1, output_type=12>(x) d = Unpack<radix=3, group_size=7, axis=1>(c, count) })",
                                   29);
  ir::Ints codes;
  for (int64_t i = 0; i < 3010; ++i) codes.push_back(((i * i) + (i / 7)) % 3);
  const ir::Tensor x = ir::Tensor::from_ints(ir::DType::UInt8, {5, 301, 2}, codes);
  const runtime::RunResult result = gpu().open(model, {.cpu_fallback = false})->run({{"x", {.tensors = {x}}}});
  const auto weighted_sum = [&](size_t output) {
    const ir::Tensor& words = result.outputs.at(output).tensors.at(0);
    int64_t sum = 0;
    for (int64_t i = 0; i < words.count(); ++i) sum += words.int_at(i) * (i + 1);
    return sum;
  };
  EXPECT_EQ(weighted_sum(0), 33423513);
  EXPECT_EQ(weighted_sum(2), 26539475794768);
  EXPECT_TRUE(result.outputs.at(1).tensors.at(0) == x);
  EXPECT_TRUE(result.outputs.at(3).tensors.at(0) == x);
}

TEST_F(Newest, AFormatWithACodebookIsRefusedByName) {
  const runtime::Failure failure =
      failure_of(decoder_of("iq1_s", 256, 50), {{"x", {.tensors = {sample_bytes(100)}}}}, {.cpu_fallback = false});
  EXPECT_EQ(failure.kind, runtime::Failure::Kind::Unsupported);
  EXPECT_EQ(failure.op, "DequantizePacked");
}

TEST_F(Newest, ANewerNodeGetsNoKernel) {
  for (const auto& [node, opset] : {std::pair("Relu", 30), std::pair("Relu<floor=1.0>", 21)}) {
    const ir::Model model = model_of(text("(float[4] x) => (y) {{ y = {}(x) }}", node), opset);
    EXPECT_EQ(failure_of(model, seeded_feeds(model), {.cpu_fallback = false}).kind,
              runtime::Failure::Kind::Unsupported);
  }
}

TEST_F(Newest, TheCpuTakesAnOldOperatorOfAnOpsetThatItLacks) {
  const ir::Model model = model_of("(float[3,3] x) => (y) { y = Det(x) }", 29);
  const runtime::Feeds feeds = seeded_feeds(model);
  expect_same(cpu().open(converted_down(model), {})->run(feeds), gpu().open(model, {})->run(feeds), 1e-5);
}

}  // namespace
}  // namespace onnxvet::cuda
