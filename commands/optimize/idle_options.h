#pragma once

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::commands {

// Adds a note for each name in the options that had no effect, as a mistyped one has. It is no error, because one
// config file may serve several models.
void note_idle_options(const ir::Model& result, const OptimizeOptions& options, Report& report);

}  // namespace onnxvet::commands
