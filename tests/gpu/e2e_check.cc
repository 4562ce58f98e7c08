// `check` on models whose values the CPU and the GPU may rightly disagree on.

#include <gmock/gmock.h>

#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "tests/gpu/fixture.h"

namespace onnxvet::cuda {
namespace {

class Check : public GpuTest {
 protected:
  static std::vector<std::string> gpu_findings(const std::string& graph, int opset) {
    const Report report =
        check({"", ir::encode_model(model_of(graph, opset))}, {.run = {.backend = BackendChoice::Cuda}});
    EXPECT_TRUE(report.verdict.on_gpu) << report.verdict.reason;
    std::vector<std::string> causes;
    for (const Finding& finding : report.findings) {
      if (finding.id.starts_with("gpu")) causes.push_back(finding.cause);
    }
    return causes;
  }
};

TEST_F(Check, AQueryThatMaySeeNoKeyIsNoAlarm) {
  EXPECT_THAT(
      gpu_findings(R"((float[1,2,2,4] q, float[1,2,2,4] v) => (float[1,2,2,4] y) <bool[2,2] mask = {0, 0, 0, 1}> {
    a = Attention(q, v, v, mask) y = Exp(a) })",
                   23),
      testing::IsEmpty());
}

TEST_F(Check, TheShapeOfAnEmptyStackIsNoAlarm) {
  EXPECT_THAT(gpu_findings(R"((float[2,3] x) => (y, float[2,3] z) <int64 trips = {0}> { z = Neg(x)
    y = Loop(trips, "") <body = step (int64 i, bool go) => (bool on, float[] o) { on = Identity(go)
      c = Constant<value_ints=[0]>() a = Cast<to=7>(c) o = ReduceSum<keepdims=0>(x, a) }> })",
                           21),
              testing::IsEmpty());
}

}  // namespace
}  // namespace onnxvet::cuda
