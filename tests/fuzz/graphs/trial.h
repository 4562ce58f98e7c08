#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/optimize/constant_evaluator.h"
#include "tests/fuzz/graphs/sample.h"

namespace onnxvet::fuzz {

struct Fault {
  std::string kind;  // what went wrong and in which rule, without the particulars
  std::string details;
};

struct Outcome {
  bool valid = false;     // the sample passes the checker and runs; otherwise only a crash is a fault
  bool compared = false;  // the result ran, and an output was seen to have the right values
  std::vector<std::string> rules_fired;
  std::optional<Fault> fault;
};

// What outlives one trial.
struct Laboratory {
  std::unique_ptr<runtime::Backend> backend = runtime::load_backend(runtime::BackendKind::OrtCpu);
  commands::WorkerEvaluator evaluator = commands::WorkerEvaluator();
  // Called once ONNX Runtime has run or refused the sample: a crash from then on is ours.
  std::function<void(bool valid)> on_observed;
};

// Optimizes the sample without validation, for a target and with options that the dice choose. Inference must agree
// with a run, and the result must pass ONNX's checker, give the same values and be left alone by a second run.
Outcome try_sample(Sample& sample, Dice& dice, Laboratory& laboratory);

}  // namespace onnxvet::fuzz
