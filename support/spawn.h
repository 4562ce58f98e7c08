#pragma once

#include <map>
#include <string>
#include <vector>

// What posix_spawn needs.
namespace onnxvet {

// This process's environment as NAME=value, with `variables` added or replaced.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables);
// Ends with a null pointer, and is valid while `strings` are.
std::vector<char*> pointers_to(std::vector<std::string>& strings);

}  // namespace onnxvet
