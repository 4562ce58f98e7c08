#include "tests/passes/case_file.h"

// Alone in this file, so that the path does not keep the others out of the compiler's cache.
std::string onnxvet::testing::case_folder() { return ONNXVET_CASES; }
