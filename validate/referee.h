#pragma once

#include <future>

#include "validate/testimony.h"

namespace onnxvet::validate {

struct Judgement {
  Verdict verdict;
  std::vector<Objection> objections;  // none unless the verdict is Failed
};

// Judges models that should equal an original.
class Referee {
 public:
  // Starts to run the original in the background. It must stay as it is while the referee lives.
  // Throws Error for options that do not fit it.
  Referee(const ir::Model& original, const RunOptions& options, Target target);

  Judgement judge(const ir::Model& candidate) const;
  // Asks only the witness that made `objection`: what it holds against this candidate, if anything.
  std::optional<Objection> recheck(const Objection& objection, const ir::Model& candidate) const;

  // Tells of the test inputs that the original refused.
  void add_notes(std::vector<std::string>& notes) const;
  // One that can run fragments while the others judge.
  Witness fragment_witness() const;
  // Null if the original does not run.
  const TestCase* first_case() const { return baseline().cases.empty() ? nullptr : &baseline().cases.front(); }

  // Waits for the original's runs.
  const Baseline& baseline() const { return baseline_.get(); }
  const Panel& panel() const { return panel_; }
  const ir::Model& original() const { return original_; }

 private:
  Testimony testify(size_t witness, const ir::Model& candidate) const;
  void object_to_probes(Testimony& testimony, size_t witness, const ir::Model& candidate, const Trial& trial) const;
  Verdict without_cases(const ir::Model& candidate) const;

  const ir::Model& original_;
  const RunOptions& options_;
  Panel panel_;
  InputPlan plan_;
  std::shared_future<Baseline> baseline_;
};

}  // namespace onnxvet::validate
