// A target is one value: every command serves this one, which exists only here.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "onnxvet/settings.h"
#include "target/registry.h"

namespace onnxvet {
namespace {

using target::BackendKind;
using ::testing::Contains;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;

target::Spec toy_spec(const Deployment& deployment) {
  static const target::ConstraintSet rows{
      {{"toy-gemm", "Gemm", [](const target::Site&) { return target::Condition(true); }, "The toy has no Gemm",
        "no Gemm", "Use MatMul."}},
      "made up"};
  target::Spec spec{
      .name = "toy",
      .provider = "Toy",
      .stack = target::stack_for(deployment, {.ort = {1, 26}}),
      .domains = {ir::kMicrosoftDomain},
      .declines =
          [](const ir::Model&, const ir::Node& node, const target::Stack&) {
            return node.is("Sigmoid") ? std::optional<std::string>("it is too smooth") : std::nullopt;
          },
      .slow_fusions = {{"com.microsoft.QuickGelu", "the toy is not quick"}},
      .executors = {{BackendKind::OrtCpu}, {.backend = BackendKind::OrtCpu, .optimize = true, .provider = "Toy"}}};
  spec.constraints.add(rows, target::Scope::Provider, spec.stack);
  return spec;
}

// The ONNX Runtime of the tests has this provider, and adds it by its name as it does any other.
target::Spec running_toy_spec(const Deployment& deployment) {
  target::Spec spec = toy_spec(deployment);
  spec.name = "running-toy";
  spec.executors.back().provider = "CPU";
  return spec;
}

const Target kToy = target::add_target(toy_spec);
const Target kRunningToy = target::add_target(running_toy_spec);

ModelSource source_of(const std::string& body) {
  return {
      .bytes = ir::encode_model(ir::parse_model(
          R"(<ir_version: 8, opset_import: ["": 17]> g (float[2,2] x, float[2,2] w) => (float[2,2] y) <float[2] b = {1, 2}> {)" +
          body + "}"))};
}

TEST(ToyTarget, TheOptionTakesItsName) {
  Settings settings;
  settings.add("target", "toy");
  EXPECT_EQ(settings.request(Command::Optimize).for_optimize().target, kToy);
}

TEST(ToyTarget, OptimizeObeysItsConstraintsAndCosts) {
  const ModelSource model = source_of("m = MatMul(x, w)  a = Add(m, b)  s = Sigmoid(a)  y = Mul(a, s)");
  std::string result;
  const Report report = optimize_to_bytes(model, result, {.target = kToy});
  EXPECT_EQ(report.target, "toy");
  EXPECT_EQ(report.after->operators, report.before.operators);
  EXPECT_THAT(report.rejections, Contains(Field(&Rejection::constraint, "toy-gemm")));
  EXPECT_THAT(report.rejections, Contains(Field(&Rejection::reason, "the toy is not quick")));
  // Another target takes both fusions.
  EXPECT_EQ(optimize_to_bytes(model, result, {.target = Target::OrtCpu}).after->nodes, 2);
}

TEST(ToyTarget, CheckKnowsItsRowsAndNoOthers) {
  // The CUDA provider would refuse the rank.
  const Report report =
      check(source_of(R"(g = Gemm(x, w)  axes = Constant<value_ints=[0,1,2,3,4,5,6]>()  u = Unsqueeze(g, axes)
      t = Transpose(u)  q = Squeeze(t)  y = Sigmoid(q))"),
            {.target = kToy});
  ASSERT_EQ(report.findings.size(), 2);
  EXPECT_EQ(report.findings[0].id, "toy-gemm");
  EXPECT_EQ(report.findings[1].cause, "The Toy provider leaves it to the CPU: it is too smooth.");
}

TEST(ToyTarget, OnnxRuntimeIsAskedForItsProvider) {
  const Verdict verdict = check(source_of("y = Add(x, w)"), {.target = kToy}).verdict;
  EXPECT_THAT(verdict.reason, HasSubstr("ONNX Runtime's Toy provider with its own optimizations: "));
}

TEST(ToyTarget, AProviderThatOnnxRuntimeHasRunsTheModel) {
  const Verdict verdict = check(source_of("y = Add(x, w)"), {.target = kRunningToy}).verdict;
  EXPECT_EQ(verdict.status, Verdict::Status::Verified);
  EXPECT_THAT(verdict.reason, Not(HasSubstr("provider")));
}

}  // namespace
}  // namespace onnxvet
