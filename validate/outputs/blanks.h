#pragma once

#include <functional>
#include <span>

#include "validate/inputs/test_cases.h"
#include "validate/tolerances.h"

namespace onnxvet::validate {

// For each output, why it proves nothing that another model gives the same in these runs; empty where it does prove
// something. An output that the inputs' values should move proves nothing while it is empty, not finite, constant, or
// too near a constant for the absolute tolerance.
std::vector<std::string> find_blank_outputs(const ir::Model& model, std::span<const TestCase> cases,
                                            std::span<const runtime::RunResult> results, const Tolerances& tolerances);

// The values of the graph's inputs can reach `value`. What only reads their shapes does not count.
bool depends_on_input_values(const ir::Value& value,
                             const std::function<bool(const ir::Value& input)>& counts = nullptr);

}  // namespace onnxvet::validate
