#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "validate/inputs/test_cases.h"
#include "validate/tolerances.h"

namespace onnxvet::validate {

// For each output, why it proves nothing that another model gives the same in these runs; empty where it does prove
// something. An output that the inputs' values should move proves nothing while it is empty, not finite, constant, or
// too near a constant for the absolute tolerance.
std::vector<std::string> find_blank_outputs(const ir::Model& model, std::span<const TestCase> cases,
                                            std::span<const runtime::RunResult> results, const Tolerances& tolerances);

// Where the values of the graph's inputs can get to. What only reads their shapes does not count. It keeps its answers,
// so all questions together take one walk of the graph.
class InputReach {
 public:
  // Only the inputs that `counts` picks, or all.
  explicit InputReach(std::function<bool(const ir::Value& input)> counts = nullptr) : counts_(std::move(counts)) {}

  bool gets_to(const ir::Value& value);

 private:
  const ir::Node* unsettled_producer(const ir::Value* value) const;
  bool is_known_to_reach(const ir::Value* value) const;

  std::function<bool(const ir::Value&)> counts_;
  std::unordered_map<const ir::Node*, bool> settled_;
};

// For one question.
bool depends_on_input_values(const ir::Value& value,
                             const std::function<bool(const ir::Value& input)>& counts = nullptr);

}  // namespace onnxvet::validate
