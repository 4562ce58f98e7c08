#pragma once

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::commands {

// Throws Error. Bytes in memory are not copied, so `source` must outlive the model.
ir::Model load(const ModelSource& source);

// Says what in the model is newer than this program, and was therefore left alone.
void note_newer_parts(const ir::Model& model, Report& report);

// Throws Error unless the same feeds suit both.
void require_same_inputs(const ir::Model& first, const ir::Model& second);

// Throws Error, before the long work, if a model could not be written there, or the name promises another format.
void require_model_path(const std::string& path);

}  // namespace onnxvet::commands
