#include <filesystem>
#include <nlohmann/json.hpp>

#include "ir/io/io.h"
#include "onnxvet/onnxvet.h"
#include "target/stack.h"
#include "tests/gpu/fixture.h"
#include "validate/comparison.h"
#include "validate/inputs/search.h"
#include "validate/inputs/test_cases.h"
#include "validate/tolerances.h"

// Whole models against ONNX Runtime's CPU provider, from the folders that ONNXVET_MODELS lists. NAME.json may give
// input shapes and ranges, and how the model fared on the CUDA provider.
namespace onnxvet::cuda {
namespace {

constexpr uint64_t kSeeds = 5;

// With no folder, one empty path, so that the suite shows as skipped.
std::vector<std::string> model_paths() {
  std::vector<std::string> paths = paths_in("ONNXVET_MODELS");
  std::erase_if(paths, [](const std::string& path) { return !path.ends_with(".onnx") && !path.ends_with(".onnxtxt"); });
  return paths.empty() ? std::vector<std::string>{""} : paths;
}

target::Version release(const std::string& name) { return target::stack_for({.ort_version = name}, {}).ort; }

class Model : public GpuTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam().empty()) {
      ASSERT_EQ(std::getenv("ONNXVET_MODELS"), nullptr) << "the folders of ONNXVET_MODELS hold no model";
      GTEST_SKIP() << "set ONNXVET_MODELS to folders of models";
    }
    GpuTest::SetUp();
    model = ir::load_model(GetParam());
    const std::string sidecar = std::filesystem::path(GetParam()).replace_extension(".json");
    if (std::filesystem::exists(sidecar)) spec = nlohmann::json::parse(Bytes::map_file(sidecar).view());
    options.test_shapes = spec.value("shapes", std::vector<Shapes>());
    for (const auto& [name, bounds] : spec.value("ranges", std::map<std::string, std::array<double, 2>>())) {
      options.test_ranges[name] = {bounds[0], bounds[1]};
    }
  }

  bool reference_is_too_old() const {
    const std::string device = cpu().device();
    return release(device.substr(device.rfind(' ') + 1)) < release(spec.value("cpu_from", "1.0"));
  }

  ir::Model model;
  nlohmann::json spec = nlohmann::json::object();
  RunOptions options;
};

TEST_P(Model, GivesTheNumbersOfTheCpu) {
  if (spec.value("random", false) || !spec.value("runs", true) || spec.contains("equals")) {
    GTEST_SKIP() << "the CPU is no reference for it";
  }
  if (spec.contains("cpu")) GTEST_SKIP() << "the CPU provider " << spec.value("cpu", "");
  if (reference_is_too_old()) GTEST_SKIP() << cpu().device() << " is no reference for it";
  const auto reference = cpu().open(model, {});
  const auto session = gpu().open(model, {});
  const double tolerance = validate::default_tolerance(model);
  for (options.seed = 0; options.seed < kSeeds; ++options.seed) {
    const auto found = validate::find_cases(validate::InputPlan(model, options),
                                            [&](const auto& feeds) { return reference->run(feeds); });
    ASSERT_FALSE(found.cases.empty());
    // Each seed takes another set of shapes. The last is also tuned for, and replayed.
    const size_t chosen = options.seed % found.cases.size();
    if (options.seed + 1 == kSeeds) session->time(found.cases[chosen].feeds, 1, false);
    SCOPED_TRACE(testing::Message() << "seed " << options.seed << ", " << found.cases[chosen].shapes);
    const runtime::RunResult result = session->run(found.cases[chosen].feeds);
    expect_same(found.results[chosen], result, tolerance);
    if (spec.contains("source")) {  // a real export
      EXPECT_EQ(result.nodes_on_cpu, std::vector<std::string>());
    }
  }
}

TEST_P(Model, RaisesNoFalseAlarm) {
  if (!spec.contains("source")) GTEST_SKIP() << "it is no real export";
  options.backend = BackendChoice::Cuda;
  for (options.seed = 0; options.seed < kSeeds; ++options.seed) {
    std::string output;
    const Report report = optimize_to_bytes({GetParam()}, output, {.run = options});
    SCOPED_TRACE(testing::Message() << "seed " << options.seed << ": " << report.verdict.reason);
    EXPECT_EQ(report.verdict.status, Verdict::Status::Verified);
    EXPECT_TRUE(report.verdict.on_gpu);
    EXPECT_EQ(report.verdict.nodes_on_cpu, std::vector<std::string>());
    for (const Finding& finding : report.findings) EXPECT_FALSE(finding.id.starts_with("gpu")) << finding.cause;
    for (const Rejection& rejection : report.rejections)
      EXPECT_NE(rejection.by, Rejection::By::Execution) << rejection.reason;
  }
}

TEST_P(Model, FailsTheProbeWhereCudnnFailsTheProvider) {
  if (!spec.contains("cuda") && !spec.contains("source")) GTEST_SKIP() << "it was not seen on the CUDA provider";
  if (reference_is_too_old()) GTEST_SKIP() << cpu().device() << " is no sound fallback for it";
  std::vector<runtime::Failure> failures;
  try {
    failures = gpu().open(model, {.probe = true})->run(seeded_feeds(model, options)).probe_failures;
  } catch (const runtime::BackendError& error) {
    failures = {error.failure};
  }
  const std::string seen = spec.value("seen", "");
  if (spec.value("cuda", "works") != "fails") {
    for (const auto& failure : failures)
      ADD_FAILURE() << failure.node << ": " << failure.message << ", " << failure.shapes;
  } else if (seen.starts_with("cudnn") || seen.find("CUDNN") != std::string::npos) {
    ASSERT_FALSE(failures.empty()) << seen;
    EXPECT_FALSE(failures[0].call.empty()) << failures[0].message;
    EXPECT_TRUE(!seen.starts_with("cudnn") || seen.starts_with(failures[0].call))
        << failures[0].message << " for " << seen;
  } else {
    GTEST_SKIP() << "it fails outside cuDNN";
  }
}

INSTANTIATE_TEST_SUITE_P(Folder, Model, testing::ValuesIn(model_paths()), name_for_test);

}  // namespace
}  // namespace onnxvet::cuda
