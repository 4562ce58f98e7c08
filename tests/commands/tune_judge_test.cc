// What `tune` lets pass, such as TF32's rounding, each beside a fault that looks like it. The GPU is played by the CPU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "commands/tune/judge.h"
#include "ir/io/io.h"
#include "validate/executors.h"

namespace onnxvet::commands::tuning {
namespace {

using runtime::BackendKind;
using testing::HasSubstr;
using testing::Optional;

// The relative error of each output.
using Errors = std::array<double, 2>;

void skew(runtime::Datum& datum, double error) {
  ir::Tensor& tensor = datum.tensors.front();
  std::vector<double> values = tensor.doubles();
  for (double& value : values) value *= 1 + error;
  tensor = ir::Tensor::from_doubles(tensor.dtype(), tensor.dims(), values);
}

class SkewedSession : public runtime::Session {
 public:
  SkewedSession(std::unique_ptr<runtime::Session> exact, Errors errors, double input_error = 0)
      : exact_(std::move(exact)), errors_(errors), input_error_(input_error) {}

  runtime::RunResult run(const runtime::Feeds& feeds) override {
    runtime::Feeds skewed = feeds;
    skew(skewed.at("x"), input_error_);
    runtime::RunResult result = exact_->run(skewed);
    for (size_t i = 0; i < errors_.size(); ++i) skew(result.outputs[i], errors_.at(i));
    return result;
  }
  runtime::Timing time(const runtime::Feeds& feeds, int runs, bool per_node) override {
    return exact_->time(feeds, runs, per_node);
  }

 private:
  std::unique_ptr<runtime::Session> exact_;
  Errors errors_;
  double input_error_;
};

// How the original fares in a default session, and how a candidate does.
struct Trial {
  Errors original = {};
  Errors original_without_tf32 = {};
  Errors candidate = {};
  double candidates_input_error = 0;
  bool candidate_uses_tf32 = true;
  std::optional<double> users_budget = {};
  std::string second_output = "b = Cos(x)";
};

class SkewedBackend : public runtime::Backend {
 public:
  SkewedBackend(runtime::Backend& exact, const Trial& trial) : exact_(exact), trial_(trial) {}

  std::string device() override { return "a skewed CPU"; }
  std::unique_ptr<runtime::Session> open(const ir::Model& model, const runtime::SessionOptions& options) override {
    return std::make_unique<SkewedSession>(exact_.open(model, {}),
                                           options.tf32 ? trial_.original : trial_.original_without_tf32);
  }

 private:
  runtime::Backend& exact_;
  const Trial& trial_;
};

std::optional<std::string> difference_in(const Trial& trial) {
  const ir::Model model = ir::parse_model(
      R"(<ir_version: 8, opset_import: ["": 17]> g (float[4,64] x) => (float[4,64] a, float[4,64] b) { a = Sin(x) )" +
      trial.second_output + "}");
  const RunOptions options;
  const validate::Executor cpu{BackendKind::OrtCpu, runtime::load_backend(BackendKind::OrtCpu)};
  const validate::Executor gpu{
      BackendKind::OrtCuda, std::make_shared<SkewedBackend>(*cpu.backend, trial), {.tf32 = trial.candidate_uses_tf32}};
  Workers workers(BackendKind::OrtCuda, options, 0);
  workers.give_back(gpu, true);
  const Workloads workloads({cpu, model}, options, false);
  Judge judge({cpu, model}, workloads, workers, options, trial.users_budget);
  SkewedSession candidate(cpu.backend->open(model, {}), trial.candidate, trial.candidates_input_error);
  return judge.judge({gpu, model}, candidate, judge.feeds_for(model), false).difference;
}

TEST(Judge, ASessionThatIsWrongOnlyInABranchThatIsNotTimedIsWrong) {
  const auto branching = [](const char* first_call) {
    return ir::parse_model(std::string(R"(<ir_version: 8, opset_import: ["": 17]>
        g (float[1,past_length,8] past, bool[1] use_cache) => (float[1,?,8] y) { y = If(use_cache) <
          then_branch = t () => (float[1,?,8] a) { a = Sin(past) }, else_branch = e () => (float[1,?,8] b) { b = )") +
                           first_call + "(past) }> }");
  };
  const ir::Model model = branching("Cos");
  const RunOptions options;
  const validate::Executor cpu{BackendKind::OrtCpu, runtime::load_backend(BackendKind::OrtCpu)};
  Workers workers(BackendKind::OrtCpu, options, 0);
  const Workloads workloads({cpu, model}, options, false);
  ASSERT_THAT(workloads.describe(), testing::Each(testing::Field(&Tuning::Workload::shapes, HasSubstr("[1]=1"))));
  Judge judge({cpu, model}, workloads, workers, options, std::nullopt);
  const auto difference_of = [&](const ir::Model& runs) {
    return judge.judge({cpu, runs}, *cpu.backend->open(runs, {}), judge.feeds_for(model), false).difference;
  };
  EXPECT_EQ(difference_of(model), std::nullopt);
  EXPECT_NE(difference_of(branching("Tanh")), std::nullopt);
}

TEST(Tf32, ItsUsualErrorPassesAndAFewTimesMoreDoesNot) {
  EXPECT_EQ(difference_in({.candidate = {0.002, 0.002}}), std::nullopt);
  EXPECT_THAT(difference_in({.candidate = {0.002, 0.004}}), Optional(HasSubstr("output 'b'")));
}

TEST(Tf32, ASessionWithoutItIsHeldToFloat32) {
  EXPECT_THAT(difference_in({.candidate = {0.003, 0}, .candidate_uses_tf32 = false}),
              Optional(HasSubstr("output 'a'")));
}

TEST(Tf32, AnOutputThatItMovesInTheOriginalGetsTwiceThat) {
  EXPECT_EQ(difference_in({.original = {0.02, 0}, .candidate = {0.035, 0}}), std::nullopt);
  EXPECT_THAT(difference_in({.original = {0.02, 0}, .candidate = {0.045, 0}}), Optional(HasSubstr("output 'a'")));
}

TEST(Tf32, OneSensitiveOutputExcusesNoOther) {
  EXPECT_THAT(difference_in({.original = {0.02, 0}, .candidate = {0.02, 0.01}}), Optional(HasSubstr("output 'b'")));
}

TEST(Tf32, AnErrorThatStaysWithoutItIsAFault) {
  EXPECT_NE(difference_in({.original = {0.02, 0}, .original_without_tf32 = {0.02, 0}, .candidate = {0.02, 0}}),
            std::nullopt);
}

TEST(Tf32, NoBudgetIsWideEnoughToHideAFault) {
  EXPECT_NE(difference_in({.original = {0.06, 0}, .candidate = {0.06, 0}}), std::nullopt);
}

TEST(Tf32, TheUsersBudgetIsNeverWidened) {
  EXPECT_EQ(difference_in({.candidate = {0.008, 0}, .users_budget = 0.01}), std::nullopt);
  EXPECT_NE(difference_in({.original = {0.02, 0}, .candidate = {0.02, 0}, .users_budget = 0.01}), std::nullopt);
}

TEST(Tf32, ATippedThresholdPassesButExcusesNoFault) {
  Trial trial{.candidates_input_error = 3e-4,
              .second_output = "many = Constant<value_float = 100.0>() t = Mul(x, many) n = Floor(t) b = Cos(n)"};
  EXPECT_EQ(difference_in(trial), std::nullopt);
  trial.candidate = {0.01, 0};
  EXPECT_NE(difference_in(trial), std::nullopt);
  trial.candidate = {0, 0.01};
  trial.candidates_input_error = 0;
  EXPECT_THAT(difference_in(trial), Optional(HasSubstr("output 'b'")));
}

}  // namespace
}  // namespace onnxvet::commands::tuning
