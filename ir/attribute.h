#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/tensor.h"

namespace onnxvet::ir {

// In a function body: takes the value of the caller's attribute `name`.
struct AttributeReference {
  std::string name;
  int32_t type;  // AttributeProto.AttributeType
  bool operator==(const AttributeReference&) const = default;
};

// A kind that we only carry along, such as a type or a sparse tensor.
struct OpaqueAttribute {
  std::string encoded;  // AttributeProto's value fields
  int32_t type;
  bool operator==(const OpaqueAttribute&) const = default;
};

using AttributeValue = std::variant<int64_t, float, std::string, Ints, std::vector<float>, std::vector<std::string>,
                                    Tensor, AttributeReference, OpaqueAttribute>;

// Any attribute but a graph: those are a node's subgraphs.
struct Attribute {
  std::string name;
  AttributeValue value;
  std::string extra = {};         // encoded fields that we do not model
  std::string tensor_extra = {};  // likewise for a tensor value, its name among them
};

using Attributes = std::vector<Attribute>;

}  // namespace onnxvet::ir
