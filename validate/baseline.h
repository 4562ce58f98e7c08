#pragma once

#include "validate/agreement.h"
#include "validate/panel.h"

namespace onnxvet::validate {

// How the original model fares on one witness.
struct Standing {
  enum class Kind : uint8_t {
    Sound,   // it runs, and gives the reference's values
    Faulty,  // it fails or differs there: the input's fault
    Absent,  // the witness could not try
  };
  Kind kind = Kind::Absent;
  std::string why;  // unless sound
  std::string device;
  Trial trial;
  Agreement agreement;  // with the reference
};

// The original model, run on every witness.
struct Baseline {
  std::vector<TestCase> cases;
  std::vector<RefusedCase> refused;  // by the reference
  std::vector<Standing> standings;   // one for each witness
  std::vector<Finding> findings;     // about the original on the other witnesses

  // A session that optimizes is slow to start and to meet new shapes, so it gets one case.
  std::span<const TestCase> cases_for(const Witness& witness) const {
    return std::span(cases).first(witness.options.optimize ? std::min<size_t>(cases.size(), 1) : cases.size());
  }
};

// The witnesses work side by side. `extra` are further sizes to try, beside those that the plan finds.
Baseline run_baseline(const ir::Model& model, const Panel& panel, const InputPlan& plan, const RunOptions& options,
                      std::span<const Recipe> extra = {});

Finding finding_of(std::string id, const runtime::Failure& failure, const Witness& witness, const TestCase& inputs);

}  // namespace onnxvet::validate
