#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ir/io/wire.h"
#include "ir/model.h"

// Which tensors leave the model for a data file, and where they lie in it.
namespace onnxvet::ir {

// Shape inference may take it for sizes, axes or positions, and cannot read a data file. What reads it does not tell:
// the list may reach a Split through a function call, a subgraph or a Concat.
bool is_integer_list(const Tensor& tensor);

struct SplitModel {
  wire::Writer model;
  std::vector<std::pair<uint64_t, Bytes>> weights;  // by offset
};

// `location` is the data file's name. Throws Error if the rest is still too large for a ModelProto.
SplitModel split_off_weights(const Model& model, const std::string& location);

}  // namespace onnxvet::ir
