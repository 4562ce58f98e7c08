#include "ir/copy.h"
#include "ir/expand/expand.h"
#include "tests/gpu/fixture.h"
#include "validate/tolerances.h"

// ONNX Runtime's operators that optimize emits. Where the CPU provider has no kernel, it runs the standard expansion.
namespace onnxvet::cuda {
namespace {

struct Case {
  const char* name;
  const char* graph;
};

const std::vector<Case> kCases = {
    {"MultiHead", R"((float[2,5,16] q, float[2,7,16] k, float[2,7,24] v, float[2,1,5,7] bias, float[2,2,7,8] by_head)
      => (a, b, c, d, e) <int32[2] lengths = {7, 3}, int32[2,7] flags = {1,1,0,1,0,1,1, 0,0,1,1,1,1,1}> {
      a = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.7>(q, k, v, "", "", bias)
      b = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v, "", lengths)
      c = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v, "", flags, bias)
      d = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(k, k, v)
      e = com.microsoft.MultiHeadAttention<num_heads=2>(q, by_head, by_head) })"},
    {"MultiHeadWithCache", R"((float[2,3,16] q, float[2,3,16] k, float[2,2,4,8] old, float[1,2,3,7] bias)
      => (y, keys, values) { y, keys, values = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(
      q, k, q, "", "", bias, old, old) })"},
    {"ProjectingAttention", R"((float[2,5,12] x, float[12,48] w, float[48] b, float[2,1,5,5] bias) => (a, c) {
      a = com.microsoft.Attention<num_heads=2, scale=0.2>(x, w, b, "", "", bias)
      c = com.microsoft.Attention<num_heads=2, unidirectional=1, qkv_hidden_sizes=[12,12,24]>(x, w, b) })"},
    {"GroupedQuery", R"((float[1,3,64] q, float[1,3,32] k, float[1,3,128] all, float[1,2,4,16] old, float[7,8] cos,
      float[7,8] sin, float[1,1,3,7] bias) => (a, keys, values, b, turned, kept)
      <int32[1] last = {6}, int32 total = {7}, int64[1,3] positions = {4, 5, 6}> {
      a, keys, values = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(
        q, k, k, old, old, last, total, "", "", "", bias)
      b, turned, kept = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1,
        local_window_size=3>(all, "", "", old, old, last, total, cos, sin, positions) })"},
    {"Rotary", R"((float[2,3,16] x, float[2,2,3,8] by_head, float[6,4] cos, float[6,4] sin) => (a, b)
      <int64[2,3] positions = {5, 0, 2, 1, 1, 4}> {
      a = com.microsoft.RotaryEmbedding<num_heads=2>(x, positions, cos, sin)
      b = com.microsoft.RotaryEmbedding<interleaved=1>(by_head, positions, cos, sin) })"},
    {"Gated", R"((float[2,3,16] x, float[2,3,16] z, float[16] bias) => (a, b, c) {
      a = com.microsoft.BiasSplitGelu(x, bias) b = com.microsoft.SwiGLU(x)
      c = com.microsoft.SwiGLU<activation_alpha=1.7>(x, z) })"},
    {"GroupNorm", R"((float[2,3,5,8] x, float[2,3,5,8] z, float[2,8] step, float[8] gain, float[8] bias)
      => (a, b, sum, c) { a = com.microsoft.GroupNorm<groups=2, activation=1>(x, gain, bias)
      b, sum = com.microsoft.SkipGroupNorm<groups=4, activation=0, epsilon=0.1>(x, gain, bias, z, gain)
      c = com.microsoft.SkipGroupNorm<groups=2, activation=1>(x, gain, bias, step) })"},
    {"HalfGroupNorm", R"((float16[2,3,5,8] x, float16[2,1,1,8] step, float[8] gain, float[8] bias) => (y, sum) {
      y, sum = com.microsoft.SkipGroupNorm<groups=2, activation=1>(x, gain, bias, step) })"},
    {"ChannelsLastConv", R"((float[2,7,6,4] x, float[6,3,2,2] w, float[6] bias) => (y) {
      y = com.microsoft.NhwcConv<group=2, strides=[2,1], pads=[1,0,0,1]>(x, w, bias) })"},
};

class OrtOperators : public GpuTest, public testing::WithParamInterface<Case> {};

TEST_P(OrtOperators, MatchTheCpu) {
  const ir::Model model = model_of(GetParam().graph);
  ir::Model expanded = ir::copy_model(model);
  ir::expand_for_cpu(expanded);
  const runtime::Feeds feeds = seeded_feeds(model);
  expect_same(cpu().open(expanded, {})->run(feeds), gpu().open(model, {.cpu_fallback = false})->run(feeds),
              validate::default_tolerance(model));
}

INSTANTIATE_TEST_SUITE_P(Cases, OrtOperators, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace onnxvet::cuda
