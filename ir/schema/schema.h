#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"

// What ONNX's schemas say about its standard operators. The first call loads them, which takes some milliseconds.
namespace onnxvet::ir {

struct FormalParameter {
  std::string name;
  std::string type_variable;  // parameters with the same one have the same type, unless `mixed`
  bool optional = false;
  bool variadic = false;
  bool mixed = false;
  std::vector<std::pair<Kind, DType>> types;

  bool takes(Kind kind, DType dtype) const;
};

struct FormalAttribute {
  std::string name;
  std::optional<AttributeValue> fallback;  // its default, if that is a number or a string
};

struct OperatorSchema {
  int64_t since = 0;  // the opset that brought this version
  bool deprecated = false;
  size_t fewest_inputs = 0;
  std::vector<FormalParameter> inputs;
  std::vector<FormalParameter> outputs;
  std::vector<FormalAttribute> attributes;

  // Null past the end, unless the last one is variadic.
  const FormalParameter* input(size_t index) const;
  const FormalParameter* output(size_t index) const;
  const FormalAttribute* attribute(std::string_view name) const;
};

// The version of `op` that holds in `opset`. Null if there is none, or the opset is too new.
// It lives as long as the program.
const OperatorSchema* find_schema(const std::string& op, int64_t opset);

// ONNX's own definition of a node in terms of other operators, as a model whose inputs and outputs correspond to the
// node's by position. Nothing if there is none, or if it depends on a type that is not known.
std::optional<Model> standard_definition(const Node& node, int64_t opset);

}  // namespace onnxvet::ir
