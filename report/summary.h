#pragma once

#include "ir/model.h"
#include "onnxvet/report.h"

namespace onnxvet::report {

// `bytes` is the size of the encoded model with all its weights.
ModelSummary summarize(const ir::Model& model, const std::string& path = {});

}  // namespace onnxvet::report
