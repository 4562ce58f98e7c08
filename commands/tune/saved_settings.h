#pragma once

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::commands::tuning {

// For `check`: if the model has settings beside it, runs it in that session and judges it as `tune` does. Tells the
// report of it, with a finding if the session fails or is wrong. Throws Error for a file that cannot be read.
void check_saved_settings(const ModelSource& source, const ir::Model& model, const CheckOptions& options,
                          Report& report);

}  // namespace onnxvet::commands::tuning
