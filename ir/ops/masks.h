#pragma once

#include "ir/graph.h"

namespace onnxvet::ir {

// A tokenizer's mask, by convention: an input of the main graph that is a matrix of integers or bools, and has "mask"
// in its name. It holds 1 for a token and 0 for padding.
inline bool is_padding_mask(const Value& value) {
  if (!value.is_input() || value.graph().parent() || value.name.find("mask") == std::string::npos) return false;
  const auto& declared = value.declared;
  return declared && declared->shape && declared->shape->size() == 2 &&
         (is_integer(declared->dtype) || declared->dtype == DType::Bool);
}

inline constexpr const char* kRightPadded =
    "Each row of a padding mask holds one or more ones and then only zeros, as --assume right-padded says";

}  // namespace onnxvet::ir
