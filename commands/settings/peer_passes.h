#pragma once

#include <string>
#include <string_view>

namespace onnxvet::settings {

// The globs, with commas between them, of our rules that do the job of a pass of onnxsim or onnxslim.
// Throws Error for a name that is not known.
std::string rules_for_peer_pass(std::string_view name);

}  // namespace onnxvet::settings
