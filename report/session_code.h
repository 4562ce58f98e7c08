#pragma once

#include <string>

#include "onnxvet/tune.h"

// A few lines of plain ONNX Runtime that run a model with its settings.
namespace onnxvet::report {

std::string python_for(const ModelSummary& model, const Tuning& tuning);
std::string cpp_for(const std::string& model_path, const Tuning& tuning);

}  // namespace onnxvet::report
