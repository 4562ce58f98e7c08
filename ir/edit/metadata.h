#pragma once

#include <string_view>

#include "ir/model.h"

namespace onnxvet::ir {

// Sets one of the model's `metadata_props`.
void set_metadata(Model& model, std::string_view key, std::string_view value);

}  // namespace onnxvet::ir
