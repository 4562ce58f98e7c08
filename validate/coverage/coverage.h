#pragma once

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "validate/coverage/counters.h"
#include "validate/executor.h"

namespace onnxvet::validate {

// What the runs say nothing about.
struct Unreached {
  std::vector<Gap> gaps;
  // The nodes that never ran, or whose results never got to an output that proves something.
  std::unordered_set<const ir::Node*> nodes;
};

// Runs a model, and counts which parts of it the runs reach.
class Coverage {
 public:
  // Both must outlive it.
  explicit Coverage(Side side);

  // Gives the model's own outputs. Throws BackendError.
  runtime::RunResult run(const runtime::Feeds& feeds);
  // Counts the last run. Returns whether it reached something new. A way whose result a later choice drops is not
  // reached.
  bool take_last_run();
  // Runs and counts the cases, until nothing is left to reach. Throws BackendError.
  void take_until_complete(std::span<const TestCase> cases);
  bool is_complete() const;
  // Those of the given model.
  std::set<const ir::Graph*> subgraphs_of_last_run() const;
  // For what is not reached yet.
  std::vector<Given> hints() const;
  // `blanks` has an entry for each output, as `find_blank_outputs` gives them. The nodes are the given model's.
  Unreached unreached(std::span<const std::string> blanks) const;

 private:
  Side side_;
  Runner plain_;
  std::optional<ir::Model> inferred_;
  std::unordered_map<const ir::Node*, const ir::Node*> given_nodes_;  // by their inferred copies
  std::optional<CountingModel> counting_;
  std::optional<Runner> counting_runner_;
  std::optional<std::string> obstacle_;  // why the counting model does not run
  std::vector<double> last_counts_;
  std::vector<bool> reached_;      // by counter
  std::vector<bool> was_dropped_;  // likewise: it was hit, but its result never got to an output
  mutable std::map<const ir::Node*, std::vector<Given>> hints_;
};

}  // namespace onnxvet::validate
