#pragma once

#include "runtime/ort/library.h"

namespace onnxvet::runtime::ort {

// Points at the tensor's bytes, which must outlive it.
Owned<OrtValue> to_value(const Library& ort, const ir::Tensor& tensor);
// Null for an optional that holds nothing.
Owned<OrtValue> to_value(const Library& ort, const Datum& datum);

// A tensor of the type and shape of `like`, whose bytes lie at `address` in `memory`.
Owned<OrtValue> value_at(const Library& ort, const OrtMemoryInfo* memory, void* address, const ir::Tensor& like);
Owned<OrtMemoryInfo> gpu_memory_info(const Library& ort);
Owned<OrtIoBinding> make_binding(const Library& ort, OrtSession* session);

// Copies no tensor. `inputs` is kept alive with the result, since an output may be one of them.
// A map becomes two tensors, its keys and its values.
Datum from_value(const Library& ort, Owned<OrtValue> value, const std::shared_ptr<const void>& inputs);

}  // namespace onnxvet::runtime::ort
