#pragma once

#include "ir/io/io.h"
#include "ir/io/wire.h"

namespace onnxvet::ir {

// The ModelProto, with its weights still where they were.
wire::Writer write_model(const Model& model, const ExternalPlacer& place);

}  // namespace onnxvet::ir
