#pragma once

#include <string>

#include "onnxvet/report.h"

namespace onnxvet::report {

// What to try after a report whose exit status is not 0. Empty for the others.
std::string next_step(const Report& report);

}  // namespace onnxvet::report
