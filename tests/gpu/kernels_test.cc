#include "tests/gpu/fixture.h"
#include "validate/comparison.h"
#include "validate/tolerances.h"

// What ONNX's node tests lack: rows long enough for whole blocks, sizes past the grid's limits, empty tensors,
// float16, and ONNX Runtime's own operators.
namespace onnxvet::cuda {
namespace {

struct Case {
  const char* name;
  const char* graph;
  int opset = 21;
};

const std::vector<Case> kCases = {
    {"LongElementwiseChain", R"((float[2,70000] x, float[70000] b) => (float[2,70000] y) <float k = {0.5}> {
      a = Add(x, b) c = Sub(k, a) d = Tanh(c) e = Mul(d, d) f = Div(k, e) g = Min(f, k) h = Sub(b, g) i = Abs(h)
      j = Sqrt(i) l = Neg(j) m = Exp(l) n = Sub(m, x) o = Erf(n) p = Relu(o) y = Sub(p, a) })"},
    {"BroadcastOfRank9", R"((float[2,2,2,2,2,2,2,2,2] x, float[2,2,1,1,2,2,1,1,2] b) => (y) { y = Mul(x, b) })"},
    {"HalfNetwork", R"((float16[2,8,9,9] x, float16[8,8,3,3] w, float16[8] b, float16[9,8] m) => (y) {
      c = Conv<pads=[1,1,1,1]>(x, w, b) r = Relu(c) p = MatMul(r, m) y = LayerNormalization(p, b) })"},
    {"Softmaxes", R"((float[3,20,100,7] x, float[2,70000] z) => (a, b, c, d, e) { a = Softmax<axis=1>(x)
      b = LogSoftmax<axis=2>(x) c = Softmax(x) d = Softmax(z) e = Softmax<axis=0>(z) })"},
    {"Reductions", R"((float[3,700,50] x) => (a, b, c, d, e, f) { a = ReduceL2<axes=[0,2]>(x) b = ReduceMax<axes=[1]>(x)
      c = ReduceLogSumExp(x) d = ArgMax<axis=1>(x) e = ArgMin<axis=2, select_last_index=1>(x) f = ReduceMean<axes=[0]>(x)
      })",
     17},
    {"Normalizations", R"((float[2,6,40,41] x, float[6] s, float[6] b, float[41] g) => (i, n, l) {
      i = InstanceNormalization(x, s, b) n = GroupNormalization<num_groups=2>(x, s, b) l = LayerNormalization(x, g, g) })"},
    {"SortingAndScans", R"((float[3,5001] x) => (v, i, n, c) <int64[1] k = {1200}, int64 axis = {1}> {
      v, i = TopK(x, k) r = Relu(x) n = NonZero(r) c = CumSum<reverse=1, exclusive=1>(r, axis) })"},
    {"ScatterAddsDuplicates", R"((float[4,3] x, float[500,3] u, bool[500,3] coin) => (y) {
      i = Cast<to=7>(coin) y = ScatterElements<reduction="add">(x, i, u) })"},
    {"ScatterKeepsTheLastDuplicate",
     R"((float[2] x, int64[5000] i, float[5000] u) => (y) { y = ScatterElements(x, i, u) })"},
    {"IntegerProductsAreExact", R"((int32[3,3] a, int64[3,3] b) => (y, z) <int32 k = {4097}, int64 l = {94906267}> {
      c = Add(a, k) y = MatMul(c, c) d = Add(b, l) z = Einsum<equation="ij,kj->ik">(d, d) })"},
    {"ClipHoldsInfinitiesBack", R"((float[64] x) => (a, b, c, d) <float zero = {0}> { far = Div(x, zero)
      a = Clip(far, "", zero) b = Clip(far, zero) h = Cast<to=10>(far) c = Clip(h) w = Cast<to=11>(far) d = Clip(w) })"},
    {"BilinearIntegers", R"((uint8[2,3,17,13] u, int8[2,17,13,3] s) => (a, b, c, d, e)
      <float[4] first = {1, 1, 1.7, 2.3}, float[4] last = {1, 0.6, 2.3, 1}, int64[2] rows = {102, 13}, int64[2] sizes = {51, 40}> {
      a = Resize<mode="linear">(u, "", first) b = Resize<mode="linear">(s, "", last) wide = Cast<to=6>(s)
      c = Resize<mode="linear", coordinate_transformation_mode="asymmetric">(wide, "", last)
      d = Resize<mode="linear", coordinate_transformation_mode="pytorch_half_pixel">(u, "", last) m = Reshape(u, rows)
      e = Resize<mode="linear", coordinate_transformation_mode="align_corners">(m, "", "", sizes) })"},
    {"LoopOfNoTrips", R"((float[3] x) => (y) <int64 trips = {0}> {
      y = Loop(trips, "") <body = step (int64 i, bool go) => (bool on, o) { on = Identity(go) o = Cast<to=7>(x) }> })"},
    {"Suppression", R"((float[2,1500,4] boxes, float[2,3,1500] scores) => (y)
      <int64[1] most = {300}, float[1] overlap = {0.3}, float[1] least = {-0.5}> {
      y = NonMaxSuppression(boxes, scores, most, overlap, least) })"},
    {"Convolutions",
     R"((float[2,4,31] x1, float[6,2,3] w1, float[1,4,9,10,11] x3, float[4,4,3,2,3] w3, float[4,1,3,3,3] d)
      => (a, b, c, e, f) { a = Conv<group=2, strides=[2], pads=[0,1]>(x1, w1) b = Conv<dilations=[1,2,1]>(x3, w3)
      c = ConvTranspose<strides=[2,2,2], output_padding=[1,0,1], pads=[1,0,1,1,0,1]>(x3, w3)
      e = Conv<group=4, auto_pad="SAME_UPPER", strides=[2,2,2]>(x3, d) f = ConvTranspose<group=2>(a, w1) })"},
    {"DynamicPads", R"((float[1,2,5,5] x, float[2,3,3,3] w, float[3] b) => (y) <int64[4] pads = {1, 2, 1, 2}> {
      y = com.microsoft.ConvTransposeWithDynamicPads<strides=[2,2]>(x, w, pads, b) })"},
    {"EinsumSums", R"((float[4,5,6] x, float[5,3] m) => (y, z) {
      y = Einsum<equation="abc->b">(x) z = Einsum<equation="abc,bd->d">(x, m) })"},
    {"BatchOf70000", R"((float[70000,2,4,4] x, float[2,2,3,3] w) => (y) {
      c = Conv(x, w) p = MaxPool<kernel_shape=[2,1]>(c) y = GlobalAveragePool(p) })"},
    {"LargeProducts", R"((float[3,500,600] a, float[600,700] b, float[3,500,400] c) => (y, z) {
      y = MatMul(a, b) z = com.microsoft.FusedMatMul<transA=1, alpha=0.5>(a, c) })"},
    {"CrossBroadcastProduct", R"((float[2,1,3,4] a, float[1,2,4,5] b) => (y, z) {
      y = MatMul(a, b) z = Einsum<equation="...ij,...jk->...ki">(a, b) })"},
    {"EmptyBatch", R"((float[0,3,8,8] x, float[4,3,3,3] w, float[6,2] m) => (y, n) { c = Conv(x, w) r = Relu(c)
      p = MatMul(r, m) s = Softmax(p) t = Transpose(s) y = Concat<axis=0>(t, t) n = NonZero(x) })"},
    {"Recurrences", R"((float[7,3,9] x, float[2,1200,9] w, float[2,1200,300] big, float[2,120,9] v, float[2,120,40] r,
      float[2,240] b) => (y, h, c, g, l) <int32[3] lengths = {7, 2, 5}, float small = {0.05}> { s = Mul(big, small)
      y, h, c = LSTM<hidden_size=300, direction="bidirectional">(x, w, s, "", lengths) q = Mul(r, small)
      g = GRU<hidden_size=40, direction="bidirectional">(x, v, q, b, lengths)
      l = GRU<hidden_size=40, direction="bidirectional", linear_before_reset=1>(x, v, q, b) })"},
    {"FusedConvolution", R"((float[1,3,9,9] x, float[4,3,3,3] w, float[4] b, float[1,4,7,7] z) => (y, c, l) {
      y = com.microsoft.FusedConv<activation="Relu">(x, w, b, z)
      c = com.microsoft.FusedConv<activation="Clip", activation_params=[0.0, 0.5]>(x, w, b)
      l = com.microsoft.FusedConv<activation="LeakyRelu", activation_params=[0.3]>(x, w) })"},
    {"FusedTransformerParts", R"((float[2,5,96] x, float[2,5,96] s, float[96] g, float[96] b) => (a, f, q, e, n, t) {
      a = com.microsoft.BiasGelu(x, b) f = com.microsoft.FastGelu(x, b) q = com.microsoft.QuickGelu<alpha=1.0>(x)
      e = com.microsoft.Gelu(x) n, "", "", t = com.microsoft.SkipLayerNormalization<epsilon=0.001>(x, s, g, b, g) })"},
    {"FusedGemm", R"((float[5,8] x, float[6,8] w, float[6] b) => (y) {
      y = com.microsoft.FusedGemm<transB=1, activation="LeakyRelu", activation_alpha=0.2>(x, w, b) })"},
    {"GroupedAttentionWithAMask",
     R"((float[2,4,40,8] q, float[2,2,2,8] k, float[2,2,2,8] v, bool[2,1,40,2] mask) => (y) {
      y = Attention(q, k, v, mask) })",
     23},
    {"FunctionsAndLoops", R"((float[3,4] x) => (y, all) <int64 trips = {3}> {
      y, all = Loop(trips, "", x) <body = step (int64 i, bool go, float[3,4] h) => (bool on, float[3,4] next, float[3,4] seen) {
        on = Identity(go) t = local.Leak<slope=0.25>(h) next = Sub(t, x) seen = local.Leak(next) }> }
      <domain: "local", opset_import: ["": 21]> Leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) })"},
};

class Kernels : public GpuTest, public testing::WithParamInterface<Case> {};

TEST_P(Kernels, MatchTheCpuWhenRunAndWhenReplayed) {
  const ir::Model model = model_of(GetParam().graph, GetParam().opset);
  const auto reference = cpu().open(model, {});
  const auto session = gpu().open(model, {.cpu_fallback = false});
  const double tolerance = validate::default_tolerance(model);
  const runtime::Feeds first = seeded_feeds(model);
  expect_same(reference->run(first), session->run(first), tolerance);

  session->time(first, 1, false);
  const runtime::Feeds second = seeded_feeds(model, {.seed = 1});
  expect_same(reference->run(second), session->run(second), tolerance);
}

INSTANTIATE_TEST_SUITE_P(Cases, Kernels, testing::ValuesIn(kCases), [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace onnxvet::cuda
