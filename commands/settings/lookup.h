#pragma once

#include <string_view>

#include "onnxvet/settings.h"

namespace onnxvet::settings {

// Throws Error, with a suggestion, if there is no such option.
const Option& find_option(std::string_view name);

}  // namespace onnxvet::settings
