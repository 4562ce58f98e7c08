#pragma once

#include <string>
#include <vector>

namespace onnxvet::testing {

std::vector<std::string> paths_matching(const std::string& glob);
std::vector<std::string> case_files();
// Each holds model.onnx and test_data_set_N/. The glob in ONNXVET_TEST_MODELS names others in place of ONNX's.
std::vector<std::string> model_folders();

}  // namespace onnxvet::testing
