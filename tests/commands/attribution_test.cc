#include "commands/optimize/precision/attribution.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace onnxvet::commands {
namespace {

constexpr size_t kUnits = 1000;

// The units to keep, of equal cost unless `costs` says otherwise. `trials` counts the calls of `load_with`.
std::optional<std::set<size_t>> choose(const std::function<double(const std::vector<bool>&)>& load_with, int& trials,
                                       std::vector<double> costs = std::vector(kUnits, 1.0 / kUnits)) {
  const auto counted = [&](const std::vector<bool>& half) { return ++trials, load_with(half); };
  const auto kept =
      choose_float32({std::move(costs), counted, 1, 100}, {{0, kUnits, load_with(std::vector(kUnits, true))}});
  if (!kept) return std::nullopt;
  std::set<size_t> units;
  for (const Stretch& stretch : *kept) {
    for (size_t unit = stretch.begin; unit < stretch.end; ++unit) units.insert(unit);
  }
  return units;
}

// Independent errors: a small one for each unit, and these.
auto adding_up(const std::map<size_t, double>& loads) {
  return [loads](const std::vector<bool>& half) {
    double squares = 0;
    for (size_t unit = 0; unit < kUnits; ++unit)
      squares += half[unit] ? std::pow(loads.contains(unit) ? loads.at(unit) : 0.01, 2) : 0;
    return std::sqrt(squares);
  };
}

TEST(Attribution, FindsAFewUnitsAmongManyInFewTrials) {
  int trials = 0;
  EXPECT_EQ(choose(adding_up({{3, 5}, {500, INFINITY}, {871, 2}}), trials), std::set<size_t>({3, 500, 871}));
  EXPECT_LE(trials, 64);
}

TEST(Attribution, OfTwoThatWouldDoItKeepsTheCheaper) {
  std::vector costs(kUnits, 0.5 / kUnits);
  costs[100] = 0.5;
  int trials = 0;
  EXPECT_EQ(choose(adding_up({{100, 0.85}, {700, 0.8}}), trials, costs), std::set<size_t>({700}));
}

TEST(Attribution, TheChoiceHoldsWhereErrorsDoNotAddUp) {
  const auto in_step = [](const std::vector<bool>& half) { return 0.004 * std::ranges::count(half, true); };
  int trials = 0;
  const auto kept = choose(in_step, trials);
  ASSERT_TRUE(kept);
  EXPECT_GE(kept->size(), 750U);
  EXPECT_LT(kept->size(), kUnits);
}

TEST(Attribution, KeepsLessWhereErrorsCancelButDoesNotCountOnIt) {
  // The first unit must go. Two of the others are over the aim by the sum of their squares, but then they cancel.
  const auto kept_beside = [](size_t others) {
    const auto load_with = [others](const std::vector<bool>& half) {
      int count = 0;
      for (size_t i = 1; i <= others; ++i) count += half[200 * i] ? 1 : 0;
      const bool cancels = count > 1 && half[1] && half[kUnits - 1];
      return half[0] ? 5 : 0.79 * (cancels ? 0.5 : std::sqrt(count));
    };
    int trials = 0;
    return choose(load_with, trials).value().size();
  };
  EXPECT_EQ(kept_beside(3), 1U);
  EXPECT_EQ(kept_beside(4), 2U);
}

TEST(Attribution, GivesUpWhereNoTrialMeetsTheAim) {
  int trials = 0;
  EXPECT_FALSE(choose([](const std::vector<bool>&) { return 2.0; }, trials));
  EXPECT_LE(trials, 106);
}

}  // namespace
}  // namespace onnxvet::commands
