#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "onnxvet/options.h"
#include "runtime/backend.h"

namespace onnxvet::cuda {

// Skips where there is no GPU.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override;
};

runtime::Backend& gpu();
// In a worker, because ONNX Runtime dies on some valid models.
runtime::Backend& cpu();

// `graph` is ONNX text from the graph's signature on.
ir::Model model_of(const std::string& graph, int opset = 21);
runtime::Feeds seeded_feeds(const ir::Model& model, const RunOptions& options = {});
void expect_same(const runtime::RunResult& expected, const runtime::RunResult& actual, double tolerance);
// What opening and running the model throws.
runtime::Failure failure_of(const ir::Model& model, const runtime::Feeds& feeds,
                            const runtime::SessionOptions& options = {});

// The sorted paths in the folders that an environment variable lists, with colons between them.
std::vector<std::string> paths_in(const char* variable);
// A file with its folder, as a test may be named.
std::string name_for_test(const testing::TestParamInfo<std::string>& path);

}  // namespace onnxvet::cuda
