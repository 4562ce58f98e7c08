#pragma once

#include <string>
#include <vector>

namespace onnxvet::cli {

// Rewrites the flags of onnxsim and onnxslim as ours. Once a command's `path_count` paths have been given,
// `--flag a b` becomes `--flag a --flag b`, as they read it.
std::vector<std::string> in_our_spelling(const std::vector<std::string>& words, size_t path_count);

bool is_flag(const std::string& word);

// What to write in place of a flag that is refused, or null.
const char* advice_for(const std::string& flag);

}  // namespace onnxvet::cli
