#pragma once

#include "runtime/backend.h"
#include "runtime/cuda/engine/value.h"

namespace onnxvet::cuda {

Value upload(const runtime::Datum& datum);
runtime::Datum download(const Value& value);

}  // namespace onnxvet::cuda
