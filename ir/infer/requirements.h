#pragma once

#include <string>
#include <vector>

#include "ir/infer/inference.h"
#include "ir/symbolic/symbols.h"

namespace onnxvet::ir {

// What a node that runs on every call demands of sizes. The model fails where it is not met.
struct Requirement {
  enum class Relation : uint8_t { Equal, AtMost, Broadcasts };
  Relation relation;
  Dim left;
  Dim right;
  std::string node;  // its label
};

// A dynamic axis of a graph input.
struct InputAxis {
  std::string input;
  int64_t axis;
  Dim symbol;  // its own
  Dim size;    // with what is proven: bounded, or tied to a number or to other axes ("past+new")
};

struct SizeRequirements {
  std::vector<InputAxis> axes;
  std::vector<Requirement> requirements;  // each once, in the order of the nodes; their symbols are axes' `symbol`s
};

// Infers `model` afresh, as Inference::infer_model does, and tells which input sizes it can accept.
SizeRequirements find_size_requirements(const Model& model, InferenceOptions options = {});

}  // namespace onnxvet::ir
