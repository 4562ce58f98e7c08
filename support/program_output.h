#pragma once

#include <map>
#include <string>
#include <vector>

namespace onnxvet {

// The lines that a program prints within `seconds`; none if it cannot start. `variables` change its environment.
std::vector<std::string> program_output(std::vector<std::string> arguments,
                                        const std::map<std::string, std::string>& variables, double seconds);

}  // namespace onnxvet
