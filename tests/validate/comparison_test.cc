#include "validate/comparison.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace onnxvet::validate {
namespace {

Comparison compare_floats(const std::vector<float>& expected, const std::vector<float>& actual) {
  const auto datum_of = [](const std::vector<float>& values) {
    return runtime::Datum{ir::Kind::Tensor, {ir::Tensor::from_floats({std::ssize(values)}, values)}};
  };
  return compare(datum_of(expected), datum_of(actual), 1e-4);
}

TEST(Comparison, AnElementNearZeroIsMeasuredByItsNeighbours) {
  EXPECT_FALSE(compare_floats({1e-9F, 1, -2}, {1e-6F, 1, -2}).difference);
  EXPECT_TRUE(compare_floats({1e-9F, 1e-8F, -2e-8F}, {1e-6F, 1e-8F, -2e-8F}).difference);
}

TEST(Comparison, MaskValuesHideNothing) {
  for (const float masked : {-1e4F, -1e9F, -3.4e38F}) {
    EXPECT_THAT(compare_floats({masked, masked, masked, 0.5F}, {masked, masked, masked, 0.501F}).difference,
                testing::Optional(testing::HasSubstr("element [3] is 0.501 instead of 0.5")));
    EXPECT_TRUE(compare_floats({masked, masked, 0}, {masked, masked, 0.01F}).difference);
  }
}

TEST(Comparison, NansAndInfinitiesMustBeInEqualPlaces) {
  EXPECT_FALSE(compare_floats({NAN, INFINITY, 1}, {-NAN, INFINITY, 1.00001F}).difference);
  EXPECT_TRUE(compare_floats({NAN, 1}, {1, 1}).difference);
  EXPECT_TRUE(compare_floats({1, 1}, {1, NAN}).difference);
  EXPECT_TRUE(compare_floats({1, INFINITY}, {1.00001F, -INFINITY}).difference);
}

TEST(Comparison, TheLargestDoublesDoNotOverflowIntoAgreement) {
  const auto datum_of = [](double value) {
    return runtime::Datum{ir::Kind::Tensor, {ir::Tensor::scalar(ir::DType::Float64, value)}};
  };
  EXPECT_DOUBLE_EQ(compare(datum_of(1.7e308), datum_of(0), 1e-6).error, 0.5);
  EXPECT_TRUE(compare(datum_of(1.7e308), datum_of(-1.7e308), 1e-6).difference);
}

TEST(Comparison, NansAndEmptyTensorsProveNothing) {
  EXPECT_FALSE(compare_floats({NAN, INFINITY}, {NAN, INFINITY}).has_evidence);
  EXPECT_FALSE(compare_floats({}, {}).has_evidence);
  EXPECT_TRUE(compare_floats({NAN, 1}, {NAN, 1}).has_evidence);
}

TEST(Comparison, ShapesAndIntegersMustBeEqual) {
  EXPECT_TRUE(compare_floats({1}, {1, 1}).difference);
  constexpr int64_t kLarge = int64_t{1} << 60;
  EXPECT_TRUE(compare({ir::Kind::Tensor, {ir::Tensor::list({kLarge})}},
                      {ir::Kind::Tensor, {ir::Tensor::list({kLarge + 1})}}, 0.5)
                  .difference);
}

}  // namespace
}  // namespace onnxvet::validate
