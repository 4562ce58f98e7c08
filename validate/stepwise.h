#pragma once

#include "validate/comparison.h"
#include "validate/executor.h"

namespace onnxvet::validate {

// A model, and what runs it.
struct Side {
  const Executor& executor;
  const ir::Model& model;
};

// A value that two models disagree on.
struct Divergence {
  std::string value;
  std::string node;  // the label of its producer in the second model
  std::string op;
  std::string shapes;  // of that node's inputs
  std::string how;
};

struct StepwiseResult {
  double error = 0;
  std::optional<Divergence> first;  // in the order of the second model's nodes
};

// Compares every value that the two main graphs have under one name. The second model computes each from the
// first one's values, so no error carries over: a rounding error that flips a near tie, and with it all that
// follows, is no difference, and a real fault shows at the node that makes it. Throws BackendError.
StepwiseResult compare_stepwise(Side expected, Side actual, const runtime::Feeds& feeds, double tolerance);

}  // namespace onnxvet::validate
