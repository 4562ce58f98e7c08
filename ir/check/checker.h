#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxvet::ir {

// A breach of the ONNX specification.
struct Flaw {
  std::string node;  // with its path through subgraphs or a function; empty for the model as a whole
  std::string op;
  std::string message;
};

// Every node that ONNX's checker refuses or, if none, its complaint about the model. It reads no weight.
std::vector<Flaw> check_against_specification(const Model& model);

}  // namespace onnxvet::ir
