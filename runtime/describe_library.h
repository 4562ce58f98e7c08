#pragma once

#include <string>

namespace onnxvet::runtime {

// The worker's arguments for this are the flag, `function` and `library`.
inline constexpr const char* kDescribeFlag = "--describe";

// Loads `library`, a path or a name for the loader, and asks `function` for its version. Gives lines: the file that
// was loaded, the version, and for the driver each GPU. Gives nothing if it does not load. Call it only in a worker.
std::string describe_library(const std::string& function, const std::string& library);

}  // namespace onnxvet::runtime
