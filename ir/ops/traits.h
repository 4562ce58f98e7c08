#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// What kind of operator a node is. All of it goes by domain and name together, so a node of a domain that we do not
// know has no trait and is in no set.
namespace onnxvet::ir {

// What holds of an operator by its definition. A list that only one rule or one provider draws is a set instead.
enum class Trait : uint8_t {
  Elementwise,    // each element of its output depends only on the same element of its inputs, which broadcast
  Commutative,    // the order of its inputs does not matter
  Comparison,     // compares two operands, and gives bool
  View,           // changes the shape, and keeps the elements in their order
  MovesData,      // its float results are elements of its inputs, unless a `reduction` or training asks for more
  RoundsNothing,  // computes, but gives the same values in a wider float type
  ReadsShape,     // reads its input's shape, and no element
  Reduction,      // reduces the axes that `read_reduce` gives
  FindsExtreme,   // gives the position of an extreme along `axis`
  Convolution,    // has the operands of a Conv, and a `Window`
  Pool,           // has one operand, and a `Window`
  Recurrent,      // a recurrent layer
  Quantization,   // quantizes or dequantizes with a given scale
  Generator,      // its outputs are random numbers
};
bool has_trait(const Node& node, Trait trait);

// A set of operators is spelled as in a pattern: "Gelu|Relu|com.microsoft.FastGelu".
bool is_any(const Node& node, std::string_view set);
// Two names in braces would be taken for the two ends of one string.
bool is_any(const Node& node, std::initializer_list<std::string_view> names) = delete;
std::vector<std::string> operators_in(std::string_view set);
// The set of all that have `trait`, in alphabetical order.
std::string operators_with(Trait trait);

// ONNX does not define it, or not in a version that we know. Calls of local functions count.
bool is_custom(const Node& node);
// It has the trait and one output, and its inputs broadcast as they do from opset 7 on.
bool is_elementwise(const Node& node);

}  // namespace onnxvet::ir
