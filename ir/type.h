#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/symbolic/dim.h"
#include "ir/tensor.h"

namespace onnxvet::ir {

using Shape = std::vector<Dim>;

enum class Kind : uint8_t { Unknown, Tensor, Sequence, Optional, Other };

// What inference has proven about a value. It holds for every input that the model accepts.
struct Facts {
  Kind kind = Kind::Unknown;
  DType dtype = DType::Undefined;  // for a sequence or an optional, that of its tensors
  std::optional<Shape> shape;      // of a tensor whose rank is known
  // The row-major elements of a small integer or bool tensor, such as the output of Shape.
  std::optional<std::vector<Dim>> elements;
  // The members of a sequence whose length is known.
  std::shared_ptr<const std::vector<Facts>> members;
};

// The numbers of a shape that has no symbol in it.
std::optional<Ints> numbers(const Shape& shape);
// "[batch,3,224,224]"
std::string to_string(const Shape& shape);
// "float[batch,3,224,224]"
std::string to_string(const Facts& facts);

// One axis as the file states it: a size, a name, or neither.
struct DeclaredDim {
  std::optional<int64_t> size;  // some exporters write -1 for "any"
  std::string name;
  std::string denotation;

  bool is_fixed() const { return size && *size >= 0; }
  bool operator==(const DeclaredDim&) const = default;
};

// What the file claims about a value. For a graph input it is a contract; elsewhere it may be stale.
struct Declaration {
  Kind kind = Kind::Unknown;
  DType dtype = DType::Undefined;  // for a sequence or an optional, that of its tensors
  std::optional<std::vector<DeclaredDim>> shape;
  std::string encoded_type;  // the whole TypeProto of anything but a tensor; for a tensor, its other fields
  std::string extra;         // encoded fields that we do not model

  bool operator==(const Declaration&) const = default;
};

// A tensor's declaration: numbers stay, and expressions become names. Nothing for other kinds or unknown types.
std::optional<Declaration> declare(const Facts& facts);

}  // namespace onnxvet::ir
