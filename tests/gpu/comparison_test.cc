// The comparison on the GPU must say what the one on the host says.

#include "validate/comparison.h"

#include <gmock/gmock.h>

#include <cmath>

#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "support/text.h"
#include "tests/gpu/fixture.h"
#include "validate/inputs/values.h"

namespace onnxvet::cuda {
namespace {

using ir::DType;
using runtime::Datum;
using testing::HasSubstr;

constexpr double kTolerance = 0.05;

class DeviceComparison : public GpuTest {
 protected:
  // Returns whether the two agree. Only if they do not may the values come back from the GPU.
  static bool agree(const ir::Tensor& expected, const ir::Tensor& actual) {
    const Datum wanted{.tensors = {expected}};
    const Datum given{.tensors = {actual}};
    runtime::Expectations expectations;
    validate::expect(expectations, 0, wanted, kTolerance);
    const runtime::RunResult result =
        gpu().open(model_of("(x) => (y) { y = Identity(x) }"), {})->run_expecting({{"x", given}}, expectations);
    const validate::Comparison on_host = validate::compare(wanted, given, kTolerance);
    const validate::Comparison on_device = validate::compare_output(wanted, result, 0, kTolerance);
    EXPECT_EQ(on_device.difference, on_host.difference);
    EXPECT_DOUBLE_EQ(on_device.error, on_host.error);
    EXPECT_EQ(on_device.has_evidence, on_host.has_evidence);
    EXPECT_EQ(result.outputs[0].tensors.empty(), !on_host.difference);
    return result.met.contains(0);
  }

  static ir::Tensor of(const std::vector<double>& values, DType dtype = DType::Float32) {
    return ir::Tensor::from_doubles(dtype, {std::ssize(values)}, values);
  }
};

TEST_F(DeviceComparison, FindsOneWrongElementAnywhere) {
  for (const int64_t count : {1, 33, 4096, 4097, (4096 * 1024) + 5}) {
    const ir::Tensor expected = validate::random_tensor(DType::Float32, {count}, {0.5, 1}, 0, "x");
    std::vector<float> values(count);
    std::memcpy(values.data(), expected.bytes().data(), expected.bytes().size());
    for (const int64_t at : {int64_t{0}, count / 2, count - 1}) {
      SCOPED_TRACE(text("element {} of {}", at, count));
      values[at] += 0.01F;
      EXPECT_TRUE(agree(expected, ir::Tensor::from_floats({count}, values)));
      values[at] += 0.5F;
      EXPECT_FALSE(agree(expected, ir::Tensor::from_floats({count}, values)));
      values[at] = expected.raw<float>(at);
    }
  }
}

TEST_F(DeviceComparison, HoldsEveryFloatTypeToItsNansAndInfinities) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}) {
    SCOPED_TRACE(ir::name_of(dtype));
    EXPECT_TRUE(agree(of({NAN, INFINITY, 0, 1}, dtype), of({-NAN, INFINITY, -0.0, 1.02}, dtype)));
    EXPECT_FALSE(agree(of({NAN, 1}, dtype), of({1, 1}, dtype)));
    EXPECT_FALSE(agree(of({1, 1}, dtype), of({1, NAN}, dtype)));
    EXPECT_FALSE(agree(of({1, INFINITY}, dtype), of({1, -INFINITY}, dtype)));
    EXPECT_FALSE(agree(of({-6e4, -6e4, 0.5}, dtype), of({-6e4, -6e4, 0.75}, dtype)));
  }
  EXPECT_FALSE(agree(of({1.7e308}, DType::Float64), of({-1.7e308}, DType::Float64)));
}

TEST_F(DeviceComparison, WantsIntegersShapesAndTypesEqual) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  EXPECT_TRUE(agree(ir::Tensor::list({kLarge}), ir::Tensor::list({kLarge})));
  EXPECT_FALSE(agree(ir::Tensor::list({kLarge}), ir::Tensor::list({kLarge + 1})));
  EXPECT_FALSE(agree(of({200, 200}, DType::UInt8), of({200, 201}, DType::UInt8)));
  EXPECT_FALSE(agree(of({1, 0}, DType::Bool), of({1, 1}, DType::Bool)));
  EXPECT_FALSE(agree(of({1, 1}), of({1, 1}).reshaped({2, 1})));
  EXPECT_FALSE(agree(of({1}), of({1}, DType::Float64)));
  EXPECT_TRUE(agree(of({}), of({})));
}

TEST_F(DeviceComparison, ReachesTheVerdictThroughTheWorker) {
  const auto scaling = [](const char* factor) {
    const std::string graph = text(
        "(float[300,300] x) => (float[300,300] y, float[300,300] z) <float k = {{{}}}> "
        "{{ y = Neg(x) z = Mul(x, k) }}",
        factor);
    return ModelSource{"", ir::encode_model(model_of(graph))};
  };
  RunOptions options{.backend = BackendChoice::Cuda, .cpu_reference = false};
  const Verdict near = compare(scaling("1"), scaling("1.0002"), options).verdict;
  EXPECT_EQ(near.status, Verdict::Status::Verified) << near.reason;
  EXPECT_THAT(near.largest_error, testing::Optional(testing::DoubleNear(0.0002 / 1.5, 1e-5)));
  EXPECT_THAT(compare(scaling("1"), scaling("1.1"), options).verdict.reason, HasSubstr("output 'z': element ["));
  options.output_tolerances["z"] = 1e-5;
  EXPECT_EQ(compare(scaling("1"), scaling("1.0002"), options).verdict.status, Verdict::Status::Failed);
}

}  // namespace
}  // namespace onnxvet::cuda
