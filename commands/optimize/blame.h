#pragma once

#include "commands/optimize/rewriter.h"
#include "validate/fragments.h"
#include "validate/validator.h"

// Which patch is at fault. Only a failed probe, a failed fragment or a bisection of the journal says so.
namespace onnxvet::commands {

// A patch to be banned.
struct Blame {
  size_t entry;  // in the attempt's journal
  std::string reason;
  std::optional<Fault> fault = {};
  std::optional<double> fused_ms = {};
  std::optional<double> unfused_ms = {};
  Rejection::By by = Rejection::By::Execution;
};

// Runs the fragments of the patches that compute, each once over all rounds, in a worker of its own.
class FragmentAudit {
 public:
  FragmentAudit(const validate::Validator& validator, const RunOptions& options)
      : validator_(validator), options_(options) {}

  std::vector<Blame> audit(const Attempt& attempt);
  // For each entry of the journal, the error of its fragments if they were run.
  std::vector<std::optional<double>> errors(const Attempt& attempt) const;

 private:
  // A rule may apply at one node several times, so its key alone does not tell its patches apart.
  using PatchId = std::pair<std::string, size_t>;
  static std::vector<PatchId> ids_of(const Attempt& attempt);
  // On the values that the original has on `route`. Null stands for its main graph in the first case.
  std::vector<validate::FragmentOutcome> run_alone(const Attempt& attempt, std::span<const size_t> entries,
                                                   const validate::Route* route) const;

  const validate::Validator& validator_;
  const RunOptions& options_;
  std::optional<validate::Executor> executor_;
  std::map<PatchId, std::optional<double>> errors_;
};

// The patches that added the nodes whose probes failed.
std::vector<Blame> blame_probes(const Attempt& attempt, const std::vector<validate::Mismatch>& mismatches);

// The first patch with which the executor finds a mismatch. Nothing if it finds one even without any patch.
std::optional<Blame> bisect(const Attempt& attempt, const validate::Mismatch& mismatch, Rewriter& rewriter,
                            const validate::Validator& validator);

}  // namespace onnxvet::commands
