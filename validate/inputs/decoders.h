#pragma once

#include "validate/inputs/search.h"

// What the rounding of a trained decoder depends on. It is calm on a text, but errs ten times as much on a cache of
// noise, and at padding that has no token to look at.
namespace onnxvet::validate {

// The case with a cache that the model made itself, from tokens that lead up to the case's own. Nothing if the case
// has no generated cache, or the model cannot fill one in a single run.
std::optional<TestCase> with_own_cache(const InputPlan& plan, const TestCase& inputs, const Run& run);
// For each of the cases. One stays as it is where that cannot be done.
void give_own_caches(FoundCases& found, const InputPlan& plan, const Run& run);

// The zeros at the start of each row of a decoder's mask.
struct LeftPadding {
  int64_t length = 0;  // of the rows
  ir::Ints counts;     // empty for any other model
};
LeftPadding left_padding(const InputPlan& plan, const TestCase& inputs);

}  // namespace onnxvet::validate
