#pragma once

#include "commands/tune/new_sizes.h"
#include "commands/tune/stopwatch.h"
#include "onnxvet/tune.h"
#include "validate/executor.h"

namespace onnxvet::commands::tuning {

// With each --dim at its usual size alone.
RunOptions at_usual_sizes(RunOptions options);

// The inputs that sessions are timed on and checked with, and what the original gives for them.
class Workloads {
 public:
  // The original is run on `reference`. Both must outlive it. Throws Error for options that do not fit the model.
  Workloads(validate::Side reference, const RunOptions& options, bool varying_shapes);

  // The user's cases that the original refuses, or why it runs with none.
  const std::vector<validate::RefusedCase>& refused() const { return found_.refused; }
  const std::vector<validate::TestCase>& cases() const { return found_.cases; }
  const std::vector<runtime::RunResult>& results() const { return found_.results; }
  const validate::InputPlan& plan() const { return plan_; }
  // The name of an input that an output extends, to be fed back in the next call. Empty if there is none.
  const std::string& growing_cache() const { return growing_cache_; }
  // The inputs that are timed with ones, in place of the masks that were generated for them.
  const std::set<std::string>& full_masks() const { return full_masks_; }
  // Whether some branch runs only in a case that is not timed.
  bool has_untimed_branch() const { return has_untimed_branch_; }
  // What none of the cases reaches.
  const std::vector<Gap>& gaps() const { return gaps_; }
  // Whether the model took no further new size, so that turns were timed at a known one.
  bool ran_out_of_sizes() const { return ran_out_of_sizes_; }

  // Without their times.
  std::vector<Tuning::Workload> describe() const;

  struct Effort {
    int turns;
    double turn_ms;
  };
  // Adds to the laps that the sessions have.
  void time(std::span<Timed> field, Effort effort);

 private:
  struct Workload {
    size_t case_index;
    std::optional<NewSizes> new_sizes = {};  // then each run is the first at its sizes
  };
  void add_other_branches(validate::Side reference, const RunOptions& options);
  void add_changing(Workload& workload, NewSizes sizes);
  void add_growing_cache(const RunOptions& options, const validate::Run& run);
  void time_unpadded(Workload& workload, const validate::Run& run);

  validate::InputPlan plan_;
  std::optional<validate::InputPlan> unpadded_plan_;  // for a decoder
  std::set<std::string> full_masks_;
  validate::FoundCases found_;
  std::vector<Workload> workloads_;
  std::string growing_cache_;
  std::set<Shapes> seen_;
  bool has_untimed_branch_ = false;
  bool ran_out_of_sizes_ = false;
  std::vector<Gap> gaps_;
};

}  // namespace onnxvet::commands::tuning
