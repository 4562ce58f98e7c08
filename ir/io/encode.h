#pragma once

#include "ir/io/io.h"
#include "ir/io/wire.h"

namespace onnxvet::ir {

// The ModelProto, with its weights still where they were.
wire::Writer write_model(const Model& model, const ExternalPlacer& place);
// The same ModelProto, but it declares this IR version.
wire::Writer with_ir_version(wire::Writer model, int64_t version);

}  // namespace onnxvet::ir
