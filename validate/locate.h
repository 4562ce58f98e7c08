#pragma once

#include "validate/executor.h"

namespace onnxvet::validate {

// A value that two models disagree on.
struct Divergence {
  std::string value;
  std::string node;  // the label of its producer in the second model
  std::string op;
  std::string shapes;  // of that node's inputs
  std::string how;
};

enum class Steps : uint8_t {
  All,
  SingleNodes,  // only the values that one node makes from shared values, in both models
};

enum class Pairing : uint8_t {
  ByName,
  // Also by their place in two graphs of the same wiring. That is a guess: (x * a) * b is wired as (x * b) * a is.
  AlsoByPlace,
};

// The first value that the two main graphs have under one name and disagree on. The second model computes each from
// the first one's values, so no error carries over, and a fault shows at the node that makes it. Throws BackendError.
std::optional<Divergence> locate_difference(Side expected, Side actual, const runtime::Feeds& feeds, double tolerance,
                                            Steps steps, Pairing pairing = Pairing::ByName);

}  // namespace onnxvet::validate
