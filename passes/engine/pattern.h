#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace onnxvet::passes {

struct Operator {
  std::string domain;
  std::string op;

  // "Relu" or "com.microsoft.Gelu"
  static Operator parse(std::string_view qualified);
};

// The parsed form of the pattern language that rule.h describes.
struct Pattern {
  enum class Kind : uint8_t { Any, Constant, Number, Node, Choice };
  Kind kind = Kind::Any;
  std::string name;
  double number = 0;
  std::vector<Operator> operators;  // none stands for any
  std::vector<Pattern> children;    // a node's inputs, or the choices
  bool may_be_omitted = false;
  bool may_be_skipped = false;
  bool takes_more_inputs = false;
  bool shared = false;

  bool accepts_operator(const ir::Node& node) const;
  // Whether a match could start at a node whose operator is named `op`.
  bool may_start_at(std::string_view op) const;
};

// A malformed pattern is a bug in a rule, so this throws std::logic_error.
Pattern parse_pattern(std::string_view source);

}  // namespace onnxvet::passes
