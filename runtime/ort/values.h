#pragma once

#include "runtime/ort/library.h"

namespace onnxvet::runtime::ort {

// Points at the tensor's bytes, which must outlive it.
Owned<OrtValue> to_value(const Library& ort, const ir::Tensor& tensor);
// Null for an optional that holds nothing.
Owned<OrtValue> to_value(const Library& ort, const Datum& datum);

// Copies no tensor. `inputs` is kept alive with the result, since an output may be one of them.
// A map becomes two tensors, its keys and its values.
Datum from_value(const Library& ort, Owned<OrtValue> value, const std::shared_ptr<const void>& inputs);

}  // namespace onnxvet::runtime::ort
