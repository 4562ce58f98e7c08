#pragma once

#include <map>
#include <string>

#include "ir/tensor.h"

// NumPy's file formats, for little-endian arrays of numbers. Both throw Error.
namespace onnxvet::validate {

ir::Tensor read_npy(const std::string& path);
// From `numpy.savez` or `numpy.savez_compressed`.
std::map<std::string, ir::Tensor> read_npz(const std::string& path);

}  // namespace onnxvet::validate
