#pragma once

#include "validate/agreement.h"
#include "validate/executors.h"
#include "validate/symptom.h"

namespace onnxvet::validate {

// How the original model fares on one executor.
struct OriginalRun {
  enum class Kind : uint8_t {
    Works,   // it runs, and gives the reference's values
    Faulty,  // it fails or differs there: the input's fault
    NotRun,  // the executor could not try
  };
  Kind kind = Kind::NotRun;
  std::string why;  // unless it works
  std::string device;
  Runs runs;
  Agreement agreement;  // with the reference
};

// The original model, run on every executor.
struct Baseline {
  std::vector<TestCase> cases;
  std::vector<RefusedCase> refused;        // by the reference
  std::vector<OriginalRun> original_runs;  // one for each executor
  std::vector<Symptom> symptoms;           // of the original, on the cases that the reference ran

  // A session that optimizes is slow to start and to meet new shapes, so it gets one case.
  std::span<const TestCase> cases_for(const Executor& executor) const {
    return std::span(cases).first(executor.options.optimize ? std::min<size_t>(cases.size(), 1) : cases.size());
  }
};

// The executors work side by side. `extra` are further sizes to try, beside those that the plan finds.
Baseline run_baseline(const ir::Model& model, const Executors& executors, const InputPlan& plan,
                      const RunOptions& options, std::span<const Recipe> extra = {});

Symptom symptom_on(const Executors& executors, size_t executor, Symptom::Kind kind, const TestCase& inputs,
                   const runtime::Failure& failure = {});

}  // namespace onnxvet::validate
