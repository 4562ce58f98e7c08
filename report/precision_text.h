#pragma once

#include "report/screen.h"

namespace onnxvet::report {

void print_precision(Screen& screen, const Precision& precision);

}  // namespace onnxvet::report
