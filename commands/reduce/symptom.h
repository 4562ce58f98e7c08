#pragma once

#include "ir/model.h"
#include "onnxvet/report.h"

namespace onnxvet::commands {

// Whether two findings, on models with other names and sizes, tell of one failure.
bool is_same_failure(const Finding& first, const Finding& second);

// The node that a finding names, or null.
const ir::Node* find_suspect(const ir::Model& model, const Finding& finding);

}  // namespace onnxvet::commands
