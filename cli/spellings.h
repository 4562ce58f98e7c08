#pragma once

#include <string>
#include <vector>

namespace onnxvet::cli {

// Rewrites the flags of onnxsim and onnxslim as ours, and `--flag a b` after the paths as `--flag a --flag b`.
std::vector<std::string> in_our_spelling(const std::vector<std::string>& words);

}  // namespace onnxvet::cli
