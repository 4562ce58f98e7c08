#include "tests/gpu/fixture.h"

#include <algorithm>
#include <filesystem>

#include "ir/io/io.h"
#include "runtime/backends.h"
#include "runtime/cuda/backend.h"
#include "support/text.h"
#include "validate/comparison.h"
#include "validate/inputs/test_cases.h"

namespace onnxvet::cuda {

void GpuTest::SetUp() {
  try {
    gpu().device();
  } catch (const runtime::BackendError& error) {
    if (error.failure.kind != runtime::Failure::Kind::Unavailable) throw;
    GTEST_SKIP() << "no GPU: " << error.what();
  }
}

runtime::Backend& cpu() {
  static const auto backend = runtime::start_backend(runtime::BackendKind::OrtCpu);
  return *backend;
}

runtime::Backend& gpu() {
  static const auto backend = make_backend(&cpu());
  return *backend;
}

ir::Model model_of(const std::string& graph, int opset) {
  return ir::parse_model(
      text(R"(<ir_version: 10, opset_import: ["": {}, "com.microsoft": 1, "local": 1]> test {})", opset, graph));
}

runtime::Feeds seeded_feeds(const ir::Model& model, const RunOptions& options) {
  return validate::InputPlan(model, options).guess().feeds;
}

void expect_same(const runtime::RunResult& expected, const runtime::RunResult& actual, double tolerance) {
  ASSERT_EQ(actual.outputs.size(), expected.outputs.size());
  for (size_t i = 0; i < expected.outputs.size(); ++i) {
    const auto difference = validate::compare(expected.outputs[i], actual.outputs[i], tolerance).difference;
    EXPECT_FALSE(difference) << "output " << i << ": " << difference.value_or("");
  }
}

runtime::Failure failure_of(const ir::Model& model, const runtime::Feeds& feeds,
                            const runtime::SessionOptions& options) {
  try {
    gpu().open(model, options)->run(feeds);
  } catch (const runtime::BackendError& error) {
    return error.failure;
  }
  ADD_FAILURE() << "the model ran";
  return {};
}

std::vector<std::string> paths_in(const char* variable) {
  std::vector<std::string> paths;
  const char* folders = std::getenv(variable);
  if (!folders) return paths;
  for (const std::string& folder : split(folders, ':')) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::string name_for_test(const testing::TestParamInfo<std::string>& path) {
  if (path.param.empty()) return "none";
  const std::filesystem::path file(path.param);
  std::string name = file.parent_path().filename() / file.stem();
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

}  // namespace onnxvet::cuda
