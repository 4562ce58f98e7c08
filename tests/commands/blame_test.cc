// Faulty rules among good ones: each bad patch is banned alone.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "commands/optimize/rounds.h"
#include "ir/io/io.h"
#include "passes/half/rules.h"

namespace onnxvet::commands {
namespace {

using passes::Match;
using passes::Rewrite;
using passes::Rule;
using ::testing::HasSubstr;

constexpr int kGoodPatches = 100;

// A chain of 100 nodes for the good rule, with `middle` (from `m` to `n`) halfway.
ir::Model chain_around(const std::string& middle) {
  std::string body = "v0 = Identity(x)\n";
  for (int i = 0; i < kGoodPatches; ++i) {
    const bool halfway = i == kGoodPatches / 2;
    if (halfway) body += text("m = Identity(v{}) {}\n", i, middle);
    body += text("v{} = Div({}, c)\n", i + 1, halfway ? "n" : text("v{}", i));
  }
  return ir::parse_model(text(R"(<ir_version: 8, opset_import: ["": 17]> g (float[N,8] x) => (float[N,8] y)
      <float c = {{1.01}}, float[8] mask = {{0, 0, 0, 0, -1e9, -1e9, -1e9, -1e9}}> {{ {} y = Identity(v{}) }})",
                              body, kGoodPatches));
}

Rule good_rule() {
  const auto multiply = [](const Match& match) -> Rewrite {
    passes::Patch patch = match.patch();
    const ir::Value* reciprocal = patch.scalar(ir::DType::Float32, 1 / match.tensor("c").at(0));
    return patch.replace(match.root().output(), patch.add("Mul", {match.value("x"), reciprocal}));
  };
  return {.name = "test/good", .patterns = {"Div(x, #c)"}, .rewrite = multiply, .computes = true};
}

// Replaces Tanh(x) by whatever `build` adds.
Rule bad_rule(bool computes, const ir::Value* (*build)(passes::Patch&, const ir::Value*)) {
  const auto rewrite = [build](const Match& match) -> Rewrite {
    passes::Patch patch = match.patch();
    return patch.replace(match.root().output(), build(patch, match.value("x")));
  };
  return {.name = "test/bad", .patterns = {"Tanh(x)"}, .rewrite = rewrite, .computes = computes};
}

// tanh(x) = 2 sigmoid(2x) - 1, with the last four columns off by 0.2%.
const ir::Value* slightly_wrong(passes::Patch& patch, const ir::Value* x) {
  const ir::Value* two = patch.scalar(ir::DType::Float32, 2);
  const ir::Value* twice = patch.add("Mul", {patch.add("Sigmoid", {patch.add("Mul", {x, two})}), two});
  const std::vector<float> ones{1, 1, 1, 1, 1.002F, 1.002F, 1.002F, 1.002F};
  return patch.add("Sub", {twice, patch.constant(ir::Tensor::from_floats({8}, ones))});
}

// The smallest integer over -1 traps in the processor.
const ir::Value* crashing(passes::Patch& patch, const ir::Value* x) {
  const ir::Value* trap = patch.add("Div", {patch.ints({INT64_MIN}), patch.ints({-1})});
  return patch.add("Add", {x, patch.add("Cast", {trap}, {{"to", int64_t{1}}})});
}

struct Outcome {
  std::optional<ir::Model> model;
  Report report;
};

Outcome optimize_chain(const std::string& middle, const Rule& bad) {
  Outcome outcome;
  outcome.model =
      optimize_model(chain_around(middle), {good_rule(), bad}, {.run = {.device = Device::Cpu}}, outcome.report).model;
  return outcome;
}

void expect_banned_alone(const Outcome& outcome, const char* reason) {
  const Report& report = outcome.report;
  EXPECT_TRUE(outcome.model);
  EXPECT_EQ(report.verdict.status, Verdict::Status::Verified);
  EXPECT_EQ(report.rewrites.size(), kGoodPatches);
  EXPECT_EQ(report.verdict.fragments_checked, kGoodPatches);
  ASSERT_EQ(report.rejections.size(), 1);
  EXPECT_EQ(report.rejections[0].key, "test/bad@culprit");
  EXPECT_EQ(report.rejections[0].by, Rejection::By::Execution);
  EXPECT_THAT(report.rejections[0].reason, HasSubstr(reason));
}

constexpr const char* kPlain = "[culprit] n = Tanh(m)";
constexpr const char* kMasked = "[culprit] t = Tanh(m) masked = Add(t, mask) n = Softmax(masked)";

TEST(Blame, AFragmentShowsWhatAMaskedSoftmaxHides) {
  expect_banned_alone(optimize_chain(kMasked, bad_rule(true, slightly_wrong)), "run alone, it changes 't'");
  // The outputs alone do not show it.
  EXPECT_THAT(optimize_chain(kMasked, bad_rule(false, slightly_wrong)).report.rejections, testing::IsEmpty());
}

TEST(Blame, BisectionFindsAWrongPatchThatHasNoFragments) {
  expect_banned_alone(optimize_chain(kPlain, bad_rule(false, slightly_wrong)), "it differs on ort-cpu: output 'y'");
}

TEST(Blame, ACrashInAFragmentIsBannedAlone) {
  expect_banned_alone(optimize_chain(kPlain, bad_rule(true, crashing)), "crashed");
}

TEST(Blame, ACrashOfTheWholeModelIsBannedAlone) {
  expect_banned_alone(optimize_chain(kPlain, bad_rule(false, crashing)), "crashed");
}

TEST(Blame, AtTheCapTheLastVerifiedPrefixStands) {
  std::string middle = "t0 = Identity(m)";
  for (int i = 0; i < 10; ++i) middle += text(" t{} = Tanh(t{})", i + 1, i);
  const Outcome outcome = optimize_chain(middle + " n = Identity(t10)", bad_rule(false, slightly_wrong));
  EXPECT_TRUE(outcome.model);
  EXPECT_EQ(outcome.report.verdict.status, Verdict::Status::Verified);
  EXPECT_EQ(outcome.report.rewrites.size(), kGoodPatches / 2);
  EXPECT_THAT(outcome.report.notes, testing::Contains(HasSubstr("only the first 50")));
}

// Right only if x holds zeros and ones.
Rule rule_for_masks() {
  const auto rewrite = [](const Match& match) -> Rewrite {
    passes::Patch patch = match.patch();
    return patch.replace(match.root().output(), patch.add("Abs", {match.value("x")}));
  };
  return {.name = "test/mask", .patterns = {"Sqrt(x)"}, .rewrite = rewrite, .computes = true};
}

// Its two branches have the same names, and its output shows neither root. `outer` holds zeros and ones.
Report optimize_branches(const std::string& then_m, const std::string& else_m) {
  const auto branch = [](const std::string& m) {
    return text("b () => (float[8] kept) {{ {} [root] r = Sqrt(m) none = Mul(r, zero) kept = Add(x, none) }}", m);
  };
  ir::Model model = ir::parse_model(text(R"(<ir_version: 8, opset_import: ["": 17]>
      g (float[8] x, bool flag) => (float[8] y) <float zero = {{0}}> {{
        above = Greater(x, zero) outer = Cast<to = 1>(above) y = If(flag) <then_branch = {}, else_branch = {}> }})",
                                         branch(then_m), branch(else_m)));
  Report report;
  optimize_model(std::move(model), {rule_for_masks()}, {.run = {.device = Device::Cpu}}, report);
  return report;
}

constexpr const char* kZerosAndOnes = "m = Mul(outer, outer)";
constexpr const char* kZerosAndTwos = "m = Add(outer, outer)";

TEST(Blame, APatchInABranchRunsOnTheValuesThatItHasThere) {
  const Report report = optimize_branches(kZerosAndOnes, kZerosAndOnes);
  EXPECT_THAT(report.rejections, testing::IsEmpty());
  EXPECT_EQ(report.verdict.fragments_checked, 2);
}

TEST(Blame, APatchThatIsWrongInOneBranchIsBannedInThatOne) {
  const Report first = optimize_branches(kZerosAndTwos, kZerosAndOnes);
  const Report second = optimize_branches(kZerosAndOnes, kZerosAndTwos);
  for (const Report* report : {&first, &second}) {
    ASSERT_EQ(report->rejections.size(), 1);
    EXPECT_THAT(report->rejections[0].reason, HasSubstr("is 2 instead of 1.414214"));
  }
  EXPECT_EQ(first.rejections[0].key, "test/mask@root");
  EXPECT_NE(second.rejections[0].key, "test/mask@root");
}

Outcome convert_chain(const Rule& bad) {
  passes::Rules rules{good_rule(), bad};
  passes::add_half_rules(rules);
  Outcome outcome;
  const OptimizeOptions options{.fp16 = true, .run = {.device = Device::Cpu}, .error_budget = 0.05};
  outcome.model = optimize_model(chain_around(kPlain), rules, options, outcome.report).model;
  return outcome;
}

void expect_converted_without_the_culprit(const Outcome& outcome) {
  EXPECT_EQ(outcome.report.verdict.status, Verdict::Status::Verified);
  ASSERT_EQ(outcome.report.rejections.size(), 1);
  EXPECT_EQ(outcome.report.rejections[0].key, "test/bad@culprit");
  ASSERT_TRUE(outcome.report.precision);
  EXPECT_GT(outcome.report.precision->half_nodes, kGoodPatches);
}

TEST(Blame, AFaultFarBelowTheErrorBudgetIsStillBanned) {
  expect_converted_without_the_culprit(convert_chain(bad_rule(false, slightly_wrong)));
}

TEST(Blame, AFaultAfterTheConversionIsNotTakenForRounding) {
  Rule bad = bad_rule(
      false, [](passes::Patch& patch, const ir::Value* x) -> const ir::Value* { return patch.add("Neg", {x}); });
  bad.phase = passes::Phase::Half;
  expect_converted_without_the_culprit(convert_chain(bad));
}

TEST(Blame, AWrongTransformFailsTheWholeRun) {
  const auto spoil = [](ir::Model& model, passes::Context&) {
    model.graph->last()->op = "Neg";
    return true;
  };
  const Outcome outcome = optimize_chain(kPlain, {.name = "test/transform", .transform = spoil});
  EXPECT_FALSE(outcome.model);
  EXPECT_EQ(outcome.report.verdict.status, Verdict::Status::Failed);
  EXPECT_THAT(outcome.report.verdict.reason, HasSubstr("after test/transform"));
}

}  // namespace
}  // namespace onnxvet::commands
