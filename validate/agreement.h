#pragma once

#include "validate/locate.h"
#include "validate/noise/floor.h"
#include "validate/tolerances.h"

namespace onnxvet::validate {

// Whether two models, or one on two executors, gave the same on the same inputs.
struct Agreement {
  std::vector<OutputVerdict> outputs;
  std::optional<std::string> difference;  // in plain words
  std::optional<Divergence> divergence;   // where the difference begins, if that could be found
  size_t case_index = 0;                  // of the difference

  // Some output proves something.
  bool has_evidence() const;
};

// A model's runs on one executor, one for each case.
struct Results {
  Side side;
  std::span<const runtime::RunResult> runs;
};

// What the comparison needs to know of the original.
struct Reference {
  std::span<const TestCase> cases;
  std::span<const runtime::RunResult> runs;  // those that the noise is measured from
  std::span<const std::string> blanks;       // see find_blank_outputs
  NoiseFloor& noise;
  bool locates = true;  // where a difference begins, for which both models run again with all their values
};

// The outputs decide. One that is beyond its tolerance passes only within the original's noise floor.
Agreement find_agreement(const Results& expected, const Results& actual, const Reference& reference,
                         const Tolerances& tolerances);

}  // namespace onnxvet::validate
