#pragma once

#include <string>

#include "onnxvet/report.h"

namespace onnxvet::report {

// to_json without the white space.
std::string compact_json(const Report& report);

}  // namespace onnxvet::report
