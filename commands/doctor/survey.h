#pragma once

#include "onnxvet/doctor.h"

namespace onnxvet::commands {

// The GPUs, the libraries that would load, and what is wrong with them. It runs no trial.
Diagnosis survey_environment(const RunOptions& options);

}  // namespace onnxvet::commands
