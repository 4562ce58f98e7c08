#pragma once

#include <set>
#include <unordered_map>

#include "commands/optimize/constant_evaluator.h"
#include "onnxvet/options.h"
#include "passes/engine/driver.h"
#include "report/sketch.h"

namespace onnxvet::commands {

// What is kept of an applied patch, beside its entry in the journal.
struct Trace {
  std::unique_ptr<passes::Fragments> fragments;  // if it computes, or fuses for the target
  std::string site;  // with fragments: the label of a given node in the graph that it changes
  report::Sketches sketches;
};

// One run of the passes.
struct Attempt {
  ir::Model model;
  passes::Journal journal;
  std::vector<Trace> traces;  // one for each applied entry
  // The entry that brought a node's operator in. No entry for a node that a patch only made again.
  std::unordered_map<const ir::Node*, size_t> authors;
  std::map<std::string, report::Sketches> refused;  // by key: what was declined or refused
};

// Runs the passes as the options say, as often as it is asked.
class Rewriter {
 public:
  // All four must outlive it.
  Rewriter(const passes::Rules& rules, const target::Spec& target, const OptimizeOptions& options, passes::Gate& gate);

  // Only the first `stop_after` patches, if given. Fragments are kept only for a whole run that will be validated.
  Attempt rewrite(ir::Model model, std::optional<size_t> stop_after = {});

  // From now on, runs end where that phase would begin, or go to the end.
  void stop_before(std::optional<passes::Phase> phase) { driver_.stop_before = phase; }

  // Returns whether the ban is new.
  bool ban(const std::string& key) { return driver_.banned.insert(key).second; }
  // From now on, every patch at one of these given nodes gets fragments.
  void watch(std::set<std::string> labels) { watched_ = std::move(labels); }
  bool is_watched(const passes::Entry& entry) const;
  passes::Settings& settings() { return driver_.settings; }
  const target::Spec& target() const { return *driver_.settings.target; }
  const passes::Rule& rule_of(const passes::Entry& entry) const;

 private:
  const passes::Rules& rules_;
  const OptimizeOptions& options_;
  passes::Gate& gate_;
  WorkerEvaluator evaluator_;
  passes::DriverOptions driver_;
  std::set<std::string> watched_;
};

}  // namespace onnxvet::commands
