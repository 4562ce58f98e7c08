#pragma once

#include "ir/model.h"

namespace onnxvet::validate {

// Something that a run may or may not do.
struct Counter {
  enum class Kind : uint8_t {
    Subgraph,  // a node's subgraph ran
    Operand,   // a Where chose some of this operand
    Elements,  // a value whose size depends on the data had elements
  };
  Kind kind;
  const ir::Node* node;
  size_t index = 0;                           // of the subgraph or the operand
  std::vector<const ir::Value*> values = {};  // for Elements: all that are empty together
};

// A model with one more output, at the end: a list of counts.
struct CountingModel {
  ir::Model model;
  std::vector<Counter> counters;  // their nodes are those of the model that it was made from
  std::vector<size_t> layout;     // for each element of the list, its counter
};

// It has a node that some inputs may not reach. This needs no inference.
bool may_need_counters(const ir::Model& model);

// For an inferred model. Each subgraph and function hands its counts to its holder in a further output.
CountingModel with_counters(const ir::Model& model);

}  // namespace onnxvet::validate
