#pragma once

#include "validate/agreement.h"
#include "validate/inputs/decoders.h"

// A model in half precision is held to an error budget, in place of a tolerance for each element. No noise widens it.
namespace onnxvet::validate {

// The load of a run is the largest share that an output uses of what it is allowed, so it passes up to 1:
// - the budget, for the relative L2 error of floats, and for the share of integers that differ;
// - a multiple of it, for the usual error of an element at its own scale, so that a small part cannot be lost;
// - a tolerance that the user set.
// It is infinite where shapes, infinities or the places of NaNs differ.
struct BudgetAgreement {
  Agreement agreement;
  std::vector<double> loads;         // one for each run
  std::vector<double> output_loads;  // for each output, the largest over the runs
};

// Each output has its budget. `blanks` are those of the Baseline. An output may have become half precision. What a
// decoder gives at the left padding of a run means nothing, and need only be finite.
BudgetAgreement find_agreement_within(std::span<const double> budgets, const Results& expected, const Results& actual,
                                      std::span<const std::string> blanks, const RunOptions& options,
                                      std::span<const LeftPadding> paddings = {});

}  // namespace onnxvet::validate
