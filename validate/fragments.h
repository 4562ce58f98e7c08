#pragma once

#include "validate/executor.h"

// The two sides of a rewrite, run on their own. A softmax, an argmax or an empty list of detections can hide a wrong
// rewrite from the model's outputs, but not from this.
namespace onnxvet::validate {

// Inputs of one name are the same value, and outputs correspond by position.
struct FragmentPair {
  const ir::Model* before;
  const ir::Model* after;
};

// Feeds fragments with the original's own values where it has them, and with seeded ones elsewhere.
class FragmentInputs {
 public:
  // Runs `original` on `inputs`, if there are any, for the values that `pairs` read.
  FragmentInputs(const Executor& executor, const ir::Model& original, const TestCase* inputs,
                 std::span<const FragmentPair> pairs, uint64_t seed);

  // Nothing if an input is neither known nor safe to invent.
  std::optional<runtime::Feeds> feeds_for(const FragmentPair& pair) const;

 private:
  std::optional<runtime::Datum> known(const ir::Value& input) const;
  std::optional<runtime::Datum> invent(const ir::Value& input) const;
  std::optional<ir::Ints> evaluate(const std::vector<ir::Dim>& dims) const;

  runtime::Feeds known_;
  Shapes sizes_;
  uint64_t seed_;
};

// All empty where the pair could not be run, or proved nothing.
struct FragmentOutcome {
  std::optional<double> error;
  std::optional<std::string> fault;  // why the rewrite is wrong
  std::optional<runtime::Failure> failure;
};

// Runs many pairs in each session.
std::vector<FragmentOutcome> check_fragments(const Executor& executor, std::span<const FragmentPair> pairs,
                                             const FragmentInputs& inputs, std::optional<double> tolerance);

// The feeds that `model` takes.
runtime::Feeds feeds_of(const ir::Model& model, const runtime::Feeds& all);

}  // namespace onnxvet::validate
