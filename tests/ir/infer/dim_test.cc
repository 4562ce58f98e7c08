#include <gtest/gtest.h>

#include <random>

#include "ir/symbolic/expression.h"

namespace onnxvet::ir {
namespace {

Dim size_named(const std::string& name, uint64_t serial, Bounds range = kAnySize) {
  return make_symbol({.source = Symbol::Source::InputAxis, .name = name, .origin = name, .serial = serial}, range);
}

class Dims : public ::testing::Test {
 protected:
  Dim h_ = size_named("h", 1);
  Dim w_ = size_named("w", 2, {1, INT64_MAX});
  Dim k_ = size_named("k", 3, kAnyNumber);
};

TEST_F(Dims, StridedBranchesAreEqual) {
  const Dim wide = floor_divide(h_ + 2 - 3, 2) + 1;
  EXPECT_EQ(to_string(wide), "floor((h+1)/2)");
  EXPECT_TRUE(wide == floor_divide(h_ - 1, 2) + 1);
  EXPECT_EQ(to_string(floor_divide(wide + 1, 2)), "floor((h+3)/4)");
}

TEST_F(Dims, PolynomialsHaveOneForm) {
  EXPECT_TRUE((h_ + w_) * (h_ - w_) == (h_ * h_) - (w_ * w_));
  EXPECT_EQ(to_string(floor_divide((h_ + 1) * w_ * 6, w_ * 3)), "2*h+2");
  EXPECT_FALSE(h_ == w_);
  EXPECT_FALSE(provably_different(h_, w_));
  EXPECT_TRUE(provably_different(2 * h_, 1));
}

TEST_F(Dims, ChoicesSimplify) {
  EXPECT_EQ(to_string(minimum(floor_divide(h_, 2), h_)), "floor(h/2)");
  EXPECT_EQ(to_string(maximum(h_ - (7 * floor_divide(h_, 7)), 6)), "6");
  EXPECT_EQ(to_string(broadcast(broadcast(w_, h_), w_)), "broadcast(h,w)");
  EXPECT_EQ(to_string(broadcast(h_, minimum(h_, 512))), "h");
  EXPECT_EQ(to_string(broadcast(h_, 5)), "5");
}

TEST_F(Dims, OverflowGivesAnUnknown) {
  const Dim huge = Dim(INT64_MAX) + 1;
  EXPECT_FALSE(huge.is_number());
  EXPECT_FALSE(provably_positive(huge));
  EXPECT_FALSE(floor_divide(INT64_MIN, -1).is_number());
  EXPECT_FALSE(floor_divide(3, 0).is_number());
  EXPECT_FALSE(evaluate(h_ * INT64_MAX, [](const Symbol&) { return 2; }));
}

TEST_F(Dims, ExpressionsStaySmall) {
  Dim a = h_;
  Dim b = h_;
  for (int step = 0; step < 2000; ++step) {
    a = floor_divide((a * a) + w_, 3);
    b = floor_divide(w_ + (b * b), 3);
  }
  EXPECT_LT(to_string(a).size(), 4000U);
  EXPECT_TRUE(a == b);
}

// Builds random expressions beside their values at one point.
TEST_F(Dims, EveryConclusionAgreesWithArithmetic) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  const auto pick = [&](int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random); };
  for (int round = 0; round < 3000 && !HasFailure(); ++round) {
    const std::vector<int64_t> point = {0, pick(0, 9), pick(1, 9), pick(-9, 9)};
    std::vector<std::pair<Dim, int64_t>> pool = {{h_, point[1]}, {w_, point[2]}, {k_, point[3]}};
    for (int step = 0; step < 12; ++step) {
      const int64_t number = pick(-3, 8);
      pool.emplace_back(number, number);
      const auto [a, x] = pool[pick(0, std::ssize(pool) - 1)];
      const auto [b, y] = pool[pick(0, std::ssize(pool) - 1)];
      const std::string both = to_string(a) + " and " + to_string(b);
      EXPECT_TRUE(!provably_at_most(a, b) || x <= y) << both;
      EXPECT_TRUE(!provably_different(a, b) || x != y) << both;
      std::vector<std::pair<Dim, int64_t>> results = {{a + b, x + y},
                                                      {a - b, x - y},
                                                      {minimum(a, b), std::min(x, y)},
                                                      {maximum(a, b), std::max(x, y)},
                                                      {select(a, a, b), x != 0 ? x : y}};
      if (std::abs(x * y) < 1000) results.emplace_back(a * b, x * y);
      if (y != 0) results.emplace_back(floor_divide(a, b), floor_quotient(x, y));
      if (y != 0) results.emplace_back(ceil_divide(a, b), -floor_quotient(-x, y));
      if (x >= 0 && y >= 0 && (x == y || x == 1 || y == 1)) results.emplace_back(broadcast(a, b), x == 1 ? y : x);
      const auto [dim, value] = pool.emplace_back(results[pick(0, std::ssize(results) - 1)]);
      EXPECT_TRUE(bounds(dim).low <= value && value <= bounds(dim).high) << to_string(dim);
      if (is_opaque(dim)) continue;
      EXPECT_EQ(evaluate(dim, [&](const Symbol& symbol) { return point[symbol.serial]; }), value)
          << to_string(dim) << " from " << both;
    }
  }
}

}  // namespace
}  // namespace onnxvet::ir
