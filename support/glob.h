#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnxvet {

// A pattern that matches only `path`, whatever characters that holds.
std::string glob_escaped(std::string_view path);
// The paths that match a shell's pattern, sorted.
std::vector<std::string> paths_matching(const std::string& pattern);

}  // namespace onnxvet
