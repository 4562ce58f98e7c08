#include "tests/ir/infer/folders.h"

#include <glob.h>

#include <cstdlib>

namespace onnxvet::testing {

// NOLINTBEGIN(concurrency-mt-unsafe): the tests have one thread
std::vector<std::string> paths_matching(const std::string& glob) {
  glob_t found{};
  if (::glob(glob.c_str(), 0, nullptr, &found) != 0) return {};
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

std::vector<std::string> case_files() { return paths_matching(ONNXVET_CASES "/*.cases"); }

std::vector<std::string> model_folders() {
  if (const char* glob = std::getenv("ONNXVET_TEST_MODELS")) return paths_matching(glob);
  return paths_matching(ONNXVET_ONNX_TESTS "/[ns]*/test_*");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace onnxvet::testing
