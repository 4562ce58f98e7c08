// How `check` joins what it predicted with what a run showed.

#include "commands/common/reproduction.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "commands/check/predict.h"
#include "ir/infer/inference.h"
#include "ir/io/io.h"

namespace onnxvet::commands {
namespace {

using runtime::Failure;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using validate::Symptom;

// `lrn` is refused by the CUDA provider. `other/lrn` has a name that ends alike, and is fine.
constexpr const char* kRefusedLrn = R"(g (float[1,2,4,4] x) => (float[1,2,4,4] y) {
    [lrn] a = LRN<size=17>(x)  ["other/lrn"] y = LRN<size=3>(a) })";
constexpr const char* kCrashingTopK = R"(g (float[0,4] x) => (float[0,2] y, int64[0,2] i) <int64[1] k = {2}> {
    [top] y, i = TopK(x, k) })";
constexpr const char* kInvalid = "g (float[2] x) => (float[2] y) { [relu] a = Relu<nonsense=1>(x)  [neg] y = Neg(a) }";

Symptom failure_at(bool on_gpu, const char* node, const char* op) {
  return {.on_gpu = on_gpu, .failure = {Failure::Kind::Failed, "it broke", node, op}};
}

Symptom crash(bool on_gpu, const char* signal) {
  Symptom symptom{.on_gpu = on_gpu, .failure = {Failure::Kind::Crashed, "the backend crashed"}};
  symptom.failure.signal = signal;
  return symptom;
}

// Each error's id, and a "+" where a run reproduced it.
std::vector<std::string> errors_after(const std::string& graph, const Symptom& symptom,
                                      Target target = Target::OrtCuda) {
  const ir::Model model = ir::parse_model(R"(<ir_version: 10, opset_import: ["": 23]>)" + graph);
  Problems problems = predict_problems(model, {.target = target, .deployment = {"1.26"}});
  ir::Inference(model).infer_model();
  join_with_predictions(problem_seen(symptom, node_named_by(symptom, model)), problems);
  std::vector<std::string> errors;
  for (const Finding& finding : to_findings(problems)) {
    const bool reproduced = finding.evidence.find("reproduced") != std::string::npos;
    if (finding.severity == Finding::Severity::Error) errors.push_back(finding.id + (reproduced ? "+" : ""));
  }
  return errors;
}

TEST(Reproduction, AFailureAtThePredictedNodeIsEvidence) {
  EXPECT_THAT(errors_after(kRefusedLrn, failure_at(true, "lrn", "LRN")), ElementsAre(HasSubstr("+")));
}

TEST(Reproduction, AFailureAtANodeOfALikeNameIsNot) {
  EXPECT_THAT(errors_after(kRefusedLrn, failure_at(true, "other/lrn", "LRN")),
              ElementsAre(Not(HasSubstr("+")), "gpu-failure"));
}

TEST(Reproduction, TheCpuDoesNotReproduceWhatIsSaidOfTheGpu) {
  EXPECT_THAT(errors_after(kRefusedLrn, failure_at(false, "lrn", "LRN")),
              ElementsAre(Not(HasSubstr("+")), "cpu-failure"));
}

TEST(Reproduction, AnotherProviderReproducesWhatItWordsAlike) {
  const std::string graph =
      "g (float[0,2,3,8] q, float[0,2,4,8] k) => (float[0,2,3,8] y) { [att] y = Attention(q, k, k) }";
  Symptom symptom = failure_at(false, "att", "Attention");
  EXPECT_THAT(errors_after(graph, symptom), ElementsAre("attention-empty", "cpu-failure"));
  symptom.failure.message = "Batch size must be greater than 0";
  EXPECT_THAT(errors_after(graph, symptom), ElementsAre("attention-empty+"));
}

TEST(Reproduction, WrongValuesDoNotReproduceAFailure) {
  const Symptom differs{
      .kind = Symptom::Kind::Differs, .on_gpu = true, .divergence = validate::Divergence{"a", "lrn", "LRN"}};
  EXPECT_THAT(errors_after(kRefusedLrn, differs), ElementsAre(Not(HasSubstr("+")), "gpu-differs"));
}

TEST(Reproduction, ANamelessCrashDoesNotReproduceARefusal) {
  EXPECT_THAT(errors_after(kRefusedLrn, crash(true, "Segmentation fault")),
              ElementsAre(Not(HasSubstr("+")), "gpu-failure"));
}

TEST(Reproduction, ANamelessCrashReproducesOnlyTheSignalThatIsListed) {
  EXPECT_THAT(errors_after(kCrashingTopK, crash(false, "Floating point exception"), Target::OrtCpu),
              ElementsAre("cpu-topk-empty+"));
  EXPECT_THAT(errors_after(kCrashingTopK, crash(false, "Segmentation fault"), Target::OrtCpu),
              ElementsAre("cpu-topk-empty", "cpu-failure"));
}

TEST(Reproduction, ANamelessCrashIsNotGivenToOneOfTwo) {
  const std::string two =
      R"(g (float[0,4] x) => (float[0,2] y, float[0,2] z) <int64[1] k = {2}> { y, i = TopK(x, k)  z, j = TopK(x, k) })";
  EXPECT_THAT(errors_after(two, crash(false, "Floating point exception"), Target::OrtCpu),
              ElementsAre("cpu-topk-empty", "cpu-topk-empty", "cpu-failure"));
}

TEST(Reproduction, AnInvalidModelIsReproducedOnlyAtItsNode) {
  EXPECT_THAT(errors_after(kInvalid, failure_at(false, "relu", "Relu")), ElementsAre("invalid-model+"));
  EXPECT_THAT(errors_after(kInvalid, failure_at(false, "neg", "Neg")), ElementsAre("invalid-model", "cpu-failure"));
  EXPECT_THAT(errors_after(kInvalid, failure_at(false, "", "")), ElementsAre("invalid-model", "cpu-failure"));
  EXPECT_THAT(errors_after(kInvalid, crash(false, "Aborted")), ElementsAre("invalid-model", "cpu-failure"));
}

}  // namespace
}  // namespace onnxvet::commands
