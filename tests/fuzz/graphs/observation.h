#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/fuzz/graphs/sample.h"

namespace onnxvet::fuzz {

// What a sample computes on one set of inputs.
struct Observation {
  runtime::Feeds inputs;
  runtime::Feeds values;  // of the main graph, by name
  // No value is random, a NaN or an infinity: kernels disagree on what becomes of those.
  bool comparable = true;
};

// The runs that the model accepts. Declares its outputs with the types and ranks that were seen.
std::vector<Observation> observe(Sample& sample, runtime::Backend& backend);

// The first value that inference describes wrongly, if any: its producer's operator, and how.
std::optional<std::pair<std::string, std::string>> find_false_fact(const ir::Model& model, const Observation& seen);

// Whether the outputs stay within `tolerance` when inputs and weights change by a rounding error. If not, the model
// has a tie, a step or a cancellation at these inputs, and a difference proves nothing.
bool is_well_conditioned(const ir::Model& model, const Observation& seen, runtime::Backend& backend, double tolerance);

bool has_empty_tensor(const runtime::Feeds::value_type& entry);

}  // namespace onnxvet::fuzz
