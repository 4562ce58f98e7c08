#pragma once

#include "report/screen.h"

namespace onnxvet::report {

// The end of the terminal report: the verdict, its inputs, a line for each output, and what was not covered.
// "verified, CPU only"
std::string verdict_label(const Verdict& verdict);
void print_verdict(Screen& screen, const Report& report);

}  // namespace onnxvet::report
