#pragma once

#include "validate/locate.h"

namespace onnxvet::validate {

// What a run showed to be wrong with a model in itself.
struct Symptom {
  enum class Kind : uint8_t {
    Fails,       // it does not load or run, or it crashes the backend
    ProbeFails,  // a cuDNN call that the target would make fails
    Differs,     // from the reference
  };
  Kind kind = Kind::Fails;
  size_t executor = 0;  // its place among the executors
  std::string executor_name;
  bool on_gpu = false;
  TestCase inputs;
  runtime::Failure failure = {};  // unless it differs
  std::string difference = {};
  std::optional<Divergence> divergence = {};

  // As the backend names them. Empty for a crash, and for most refusals at load.
  const std::string& node() const { return divergence ? divergence->node : failure.node; }
  const std::string& op() const { return divergence ? divergence->op : failure.op; }
};

// In plain words, without the node.
std::string describe(const Symptom& symptom);

}  // namespace onnxvet::validate
