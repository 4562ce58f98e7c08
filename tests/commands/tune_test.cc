// The search's decisions, most of them on made-up times.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "commands/tune/menu.h"
#include "commands/tune/round.h"
#include "ir/io/io.h"

namespace onnxvet::commands::tuning {
namespace {

using Odds = Change::Odds;
using testing::ElementsAre;

Laps steady(const std::vector<double>& by_workload) {
  Laps laps;
  for (const double ms : by_workload) laps.emplace_back(5, ms);
  return laps;
}

std::vector<size_t> parents_of(const Round& round) {
  std::vector<size_t> parents;
  for (const Trial& trial : std::span(round).subspan(1)) parents.push_back(trial.parent);
  return parents;
}

// The root takes 1 ms at both workloads, and so does the original.
size_t fastest_of(std::deque<Change> changes, const std::vector<std::vector<double>>& times) {
  Round round = plan_round({}, changes, times.size());
  round.front().laps = steady({1, 1});
  for (size_t i = 0; i < times.size(); ++i) round[i + 1].laps = steady(times[i]);
  return fastest(round, std::vector<double>{1, 1});
}

TEST(Stopwatch, ABusyMomentThatHitsBothIsNoNoise) {
  const Ratio ratio = ratio_of({{0.9, 4.5, 0.9, 2.7, 0.9}}, {{1, 5, 1, 3, 1}});
  EXPECT_NEAR(ratio.overall, 0.9, 1e-9);
  EXPECT_TRUE(ratio.wins());
}

TEST(Stopwatch, AGainWithinTheScatterIsNone) {
  const Ratio ratio = ratio_of({{0.9, 1.3, 0.6, 1.2, 0.7}}, steady({1}));
  EXPECT_NEAR(ratio.overall, 0.9, 1e-9);
  EXPECT_FALSE(ratio.wins());
  EXPECT_FALSE(ratio_of(steady({0.99}), steady({1})).wins());
}

TEST(Stopwatch, ALossAtOneShapeCountsTwice) {
  EXPECT_FALSE(ratio_of(steady({1.17, 0.79}), steady({1, 1})).wins());
  EXPECT_TRUE(ratio_of(steady({1.17, 0.6}), steady({1, 1})).wins());
  EXPECT_TRUE(ratio_of(steady({1.015, 0.94}), steady({1, 1})).wins());
}

TEST(Round, StacksWhatShouldWinAndSetsRivalsSideBySide) {
  std::deque<Change> queue{{{"a"}, Odds::Lever},
                           {{"b", "layout"}, Odds::Lever},
                           {{"c", "layout"}, Odds::Lever},
                           {{"d"}, Odds::Won},
                           {{"e"}},
                           {{"f"}}};
  const Round round = plan_round({}, queue, 5);
  EXPECT_THAT(parents_of(round), ElementsAre(0, 1, 1, 2, 0));
  EXPECT_TRUE(round[3].candidate.find("a") && !round[3].candidate.find("b"));
  EXPECT_EQ(queue.size(), 1);
}

TEST(Round, PlacesThatAreLeftGoToPairsOfRules) {
  const auto with = [](const std::string& rule) { return Change{{.name = rule, .flags = {{"enable", rule}}}}; };
  const auto plan = [&](size_t width) {
    std::deque<Change> queue{with("a"), {{"a setting"}}, with("b"), with("c")};
    return plan_round({}, queue, width);
  };
  EXPECT_THAT(parents_of(plan(4)), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(parents_of(plan(12)), ElementsAre(0, 0, 0, 0, 1, 1, 3));
  Round round = plan(5);
  ASSERT_THAT(parents_of(round), ElementsAre(0, 0, 0, 0, 1));
  EXPECT_TRUE(round[5].is_guess && round[5].candidate.find("a") && round[5].candidate.find("b"));

  for (Trial& trial : round) trial.laps = steady({1});
  round[1].laps = round[3].laps = round[5].laps = steady({0.9});
  EXPECT_EQ(fastest(round, std::vector<double>{1}), 1);
  round[5].laps = steady({0.8});
  EXPECT_EQ(fastest(round, std::vector<double>{1}), 5);
}

TEST(Round, ARefusedCudaGraphCostsOnlyItself) {
  std::deque<Change> queue{
      {{"a"}, Odds::Lever}, {{kCudaGraph}, Odds::Lever}, {{"b"}, Odds::Lever}, {{"c"}, Odds::Lever}};
  Round round = plan_round({}, queue, 4);
  round[2].setback = round[3].setback = Setback{Tuning::Choice::Outcome::Failed, "refused"};
  skip_empty_steps(round);
  EXPECT_THAT(parents_of(round), ElementsAre(0, 1, 1, 3));
}

TEST(Round, OnlyAGainBeyondTheNoiseWins) {
  EXPECT_EQ(fastest_of({{{"a"}}, {{"b"}}}, {{0.99, 0.99}, {1.5, 1.5}}), 0);
  EXPECT_EQ(fastest_of({{{"a"}}, {{"b"}}, {{"c"}}}, {{0.9, 0.9}, {0.7, 0.7}, {0.695, 0.695}}), 2);
}

TEST(Round, NoShapeMayFallBehindTheOriginal) { EXPECT_EQ(fastest_of({{{"a"}}, {{"b"}}}, {{0.3, 1.1}, {0.9, 1}}), 2); }

TEST(Round, TheSimplerModelWinsATie) {
  EXPECT_EQ(fastest_of({{{kRewrites}}}, {{1, 1}}), 1);
  EXPECT_EQ(fastest_of({{{kRewrites}}}, {{1.1, 1.1}}), 0);
  EXPECT_EQ(fastest_of({{.choice = {"a"}, .takes_back = true}}, {{1, 1}}), 1);
}

TEST(Round, ALeverThatGainsMuchAtOneShapeGetsOneMoreTrial) {
  const Ratio mixed = ratio_of(steady({1.42, 0.7, 1.07}), steady({1, 1, 1}));
  ASSERT_FALSE(mixed.wins());
  Change lever{{"float16"}, Odds::Lever};
  EXPECT_TRUE(lever.deserves_second_trial(mixed));
  EXPECT_FALSE(lever.deserves_second_trial(ratio_of(steady({1.1, 0.95}), steady({1, 1}))));
  EXPECT_FALSE(Change{{"without a rule"}}.deserves_second_trial(mixed));
  lever.was_doubted = true;
  EXPECT_FALSE(lever.deserves_second_trial(mixed));
}

TEST(Menu, AGrowingCacheLosesItsSteadyKernelOnlyWithCudnnOff) {
  Form form{.model = ir::parse_model(R"(<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
      g (float16[1,n,8] x) => (float16[1,n,8] y) { y = com.microsoft.MultiHeadAttention<num_heads = 1>(x, x, x) })")};
  form.report.rewrites.push_back({.rule = "attention/steady-kernel"});
  TuneOptions options;
  options.optimize.target = Target::OrtCuda;
  const auto kernels_without_the_rule = [&](const std::string& growing_cache) {
    std::vector<std::string> kernels;
    for (Choice& choice : refinements({options, true, growing_cache}, form)) {
      if (choice.flags == Flags{{"disable", "attention/steady-kernel"}})
        kernels.push_back(choice.settings.provider_options["sdpa_kernel"]);
    }
    return kernels;
  };
  EXPECT_THAT(kernels_without_the_rule("past"), ElementsAre("19"));
  EXPECT_THAT(kernels_without_the_rule(""), ElementsAre(""));
}

TEST(Menu, TheNetworksLayoutComesWithItsFusedBiasAndTheStemDependsOnIt) {
  const Form form{.model = ir::parse_model(R"(<ir_version: 8, opset_import: ["": 17]>
      g (float[1,1,4,4] x, float[1,1,1,1] w) => (float[1,1,4,4] y) { y = Conv(x, w) })")};
  TuneOptions options;
  options.optimize.target = Target::OrtCuda;
  const std::vector<Choice> choices = refinements({options, true, ""}, form);
  const auto network = std::ranges::find(choices, Flags{{"enable", "channels-last/network"}}, &Choice::flags);
  ASSERT_NE(network, choices.end());
  EXPECT_TRUE(network->settings.provider_options.contains("fuse_conv_bias"));
  EXPECT_EQ(network->group, kLayout);
  EXPECT_EQ(std::ranges::count(choices, "fuse_conv_bias", &Choice::name), 0);
  const auto stem = std::ranges::find(choices, "with channels-last/stem", &Choice::name);
  ASSERT_NE(stem, choices.end());
  EXPECT_EQ(stem->depends_on, kLayout);
}

TEST(Search, ARuleThatFindsNothingTakesNoPlaceInARound) {
  const ir::Model model = ir::parse_model(R"(<ir_version: 8, opset_import: ["": 17]>
      g (float[1,2,4] x) => (float[1,2,4] y) <float[4] scale = {1, 2, 3, 4}> { y = LayerNormalization(x, scale) })");
  std::string progress;
  TuneOptions options;
  options.optimize.target = Target::OrtCpu;
  options.optimize.run.progress = [&](const std::string& line) { progress += line + "\n"; };
  const std::string folder = testing::TempDir() + "idle-rules";
  std::filesystem::create_directory(folder);
  tune({.bytes = ir::encode_model(model)}, folder + "/fast.onnx", options);
  std::filesystem::remove_all(folder);
  EXPECT_THAT(progress, testing::HasSubstr("trying ORT_ENABLE_BASIC"));
  EXPECT_THAT(progress, testing::Not(testing::HasSubstr("with fuse-ort/")));
}

TEST(Candidate, AChoiceOfRulesBringsTheRewrites) {
  EXPECT_TRUE(Candidate().with({"without x", {}, {{"disable", "x"}}}).find(kRewrites));
  EXPECT_FALSE(Candidate().with({.name = "level", .settings = {{}, {}, "ORT_ENABLE_BASIC"}}).find(kRewrites));
}

}  // namespace
}  // namespace onnxvet::commands::tuning
