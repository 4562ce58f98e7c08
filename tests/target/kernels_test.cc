#include "target/ort/kernels.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/infer/inference.h"
#include "ir/io/io.h"
#include "support/text.h"
#include "target/registry.h"

namespace onnxvet::target {
namespace {

using ir::DType;
using Kind = Support::Kind;
using ::testing::HasSubstr;

Spec cuda(const char* release) { return spec_for(Target::OrtCuda, {release}); }
Spec cpu(const char* release) { return spec_for(Target::OrtCpu, {release}); }

// What the target makes of the last node of `body`, whose input x has the type `type`.
Support support_of(const Spec& target, int opset, const char* type, const char* body) {
  const ir::Model model = ir::parse_model(text(
      R"(<ir_version: 8, opset_import: ["": {}, "com.microsoft": 1, "mine": 1]> g ({}[1,2,4,4] x) => (y) {{ {} }})",
      opset, type, body));
  ir::Inference(model).infer_model();
  return target.support(model, *model.graph->last());
}

TEST(Releases, AreInOrderAndNeverTakeLess) {
  const std::span<const Release> all = known_releases();
  for (size_t i = 1; i < all.size(); ++i) {
    EXPECT_EQ(all[i].version.minor_number, all[i - 1].version.minor_number + 1);
    EXPECT_GE(all[i].ir_version, all[i - 1].ir_version);
    EXPECT_GE(all[i].opset, all[i - 1].opset);
  }
}

TEST(Releases, TheNewestIsTheDefault) { EXPECT_EQ(spec_for(Target::OrtCuda).stack.ort, newest_release()); }

TEST(Kernels, GoByReleaseOpsetAndType) {
  EXPECT_TRUE(cuda("1.32").has_kernel("Attention", 23, {DType::Float16}));
  EXPECT_FALSE(cuda("1.32").has_kernel("Attention", 25, {DType::Float16}));
  EXPECT_FALSE(cuda("1.32").has_kernel("Attention", 23, {DType::Float64}));
  EXPECT_FALSE(cuda("1.24").has_kernel("Attention", 23, {DType::Float16}));
  EXPECT_TRUE(cpu("1.24").has_kernel("Attention", 23, {DType::Float16}));
  EXPECT_FALSE(cuda("1.32").has_kernel("com.microsoft.GroupQueryAttention", 1, {DType::Float32}));
  EXPECT_TRUE(cuda("1.14").has_kernel("com.microsoft.QuickGelu", 1));
  EXPECT_FALSE(cuda("1.13").has_kernel("com.microsoft.QuickGelu", 1));
}

TEST(Kernels, KnowWhichOperandsLieOnTheHost) {
  const Kernel* reshape = find_kernel(Provider::Cuda, {1, 32}, {"Reshape", 17});
  EXPECT_FALSE(reshape->reads_on_host(0));
  EXPECT_TRUE(reshape->reads_on_host(1));
  EXPECT_FALSE(reshape->writes_on_host(0));
  EXPECT_TRUE(find_kernel(Provider::Cuda, {1, 20}, {"Shape", 17})->writes_on_host(0));
}

TEST(Support, FallsBackAsTheRuntimeDoes) {
  const char* pool = "y = MaxPool<kernel_shape=[2,2]>(x)";
  EXPECT_EQ(support_of(cuda("1.32"), 21, "float", pool).kind, Kind::Kernel);
  EXPECT_EQ(support_of(cuda("1.32"), 22, "float", pool).kind, Kind::OnCpu);
  EXPECT_EQ(support_of(cpu("1.32"), 21, "float16", pool).kind, Kind::Kernel);  // between Casts
  EXPECT_EQ(support_of(cuda("1.32"), 22, "bfloat16", pool).kind, Kind::Missing);
  EXPECT_EQ(support_of(cuda("1.32"), 18, "float", "y = Mish(x)").kind, Kind::Expanded);
  EXPECT_EQ(support_of(cuda("1.32"), 18, "float", "y = mine.Op(x)").kind, Kind::Kernel);
}

TEST(Support, KnowsWhenAContribOperatorOrItsAttributeCame) {
  const char* product = "y = com.microsoft.FusedMatMul<transBatchA=1>(x, x)";
  EXPECT_EQ(support_of(cpu("1.11"), 13, "float", product).kind, Kind::Kernel);
  EXPECT_THAT(support_of(cpu("1.10"), 13, "float", product).reason, HasSubstr("no attribute 'transBatchA'"));
  EXPECT_THAT(support_of(cpu("1.5"), 12, "float", product).reason, HasSubstr("came with release 1.6"));
  const char* attention = "y = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x, x, x, x, x, x, x)";
  EXPECT_THAT(support_of(cuda("1.21"), 13, "float", attention).reason, HasSubstr("at most 8 inputs"));
}

}  // namespace
}  // namespace onnxvet::target
