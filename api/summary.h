#pragma once

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::api {

// Throws Error. Bytes in memory are not copied, so `source` must outlive the model.
ir::Model load(const ModelSource& source);

// `bytes` is the size of the encoded model with all its weights.
ModelSummary summarize(const ir::Model& model, const std::string& path = {});

// Throws Error unless the same feeds suit both.
void require_same_inputs(const ir::Model& first, const ir::Model& second);

}  // namespace onnxvet::api
