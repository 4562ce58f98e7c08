#pragma once

#include "report/screen.h"

namespace onnxvet::report {

// Each is news, so the list is never cut. Prints nothing if there is none.
void print_assumptions(Screen& screen, const std::vector<Assumption>& assumptions);

}  // namespace onnxvet::report
