#pragma once

#include "validate/agreement.h"
#include "validate/coverage/goal.h"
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
  std::vector<std::string> blanks;         // for each output, why it proves nothing, if so
  Unreached unreached;
  Unreached unreached_in_other;  // see Wishes
  std::vector<Route> routes;
  bool needs_several_cases = false;  // to reach all that was reached
  std::unique_ptr<NoiseFloor> noise;

  Reference reference() const { return {cases, original_runs.front().runs.results, blanks, *noise}; }

  // A session that optimizes is slow to start and to meet new shapes, so it gets one case if that reaches everything.
  std::span<const TestCase> cases_for(const Executor& executor) const {
    const bool gets_one = executor.options.optimize && !needs_several_cases && !cases.empty();
    return std::span(cases).first(gets_one ? 1 : cases.size());
  }
};

// What more the cases should do.
struct Wishes {
  std::span<const Recipe> sizes = {};  // to try, beside those that the search finds
  const ir::Model* other = nullptr;    // a second model, whose branches they should reach too
  bool own_caches = false;  // a decoder gets a cache of its own making, as its rounding needs: see decoders.h
};

// The executors work side by side.
Baseline run_baseline(const ir::Model& model, const Executors& executors, const InputPlan& plan,
                      const RunOptions& options, const Wishes& wishes = {});

Symptom symptom_on(const Executors& executors, size_t executor, Symptom::Kind kind, const TestCase& inputs,
                   const runtime::Failure& failure = {});

}  // namespace onnxvet::validate
