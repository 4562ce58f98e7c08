#pragma once

#include "commands/tune/choices.h"

// What is worth trying, the likeliest to win first.
namespace onnxvet::commands::tuning {

// What the search knows of the deployment.
struct Situation {
  const TuneOptions& options;  // after `with_precision`
  bool on_gpu;
  std::string growing_cache;  // see Workloads
};

// Where the search may start: the first of these that gives a right result. The original comes first.
std::vector<std::vector<Choice>> starting_points(const Situation& situation);

// The large levers, each of which is expected to gain on top of those before it. `left_out` is told of those that
// the model or the options rule out.
std::vector<Choice> large_levers(const Situation& situation, const Form& rewritten,
                                 std::vector<Tuning::Choice>& left_out);

// Each pays only sometimes: the other forms of what the rules made or declined in `form`, and the lesser settings.
std::vector<Choice> refinements(const Situation& situation, const Form& form);

}  // namespace onnxvet::commands::tuning
