#pragma once

#include <algorithm>

#include "commands/tune/forms.h"

namespace onnxvet::commands::tuning {

// One thing that the search can change, in the graph or in the session.
struct Choice {
  std::string name;
  std::string group = {};  // it takes the place of another choice of its group
  Flags flags = {};
  std::string slow_rule = {};  // is used although the target takes it for slower
  SessionSettings settings = {};
  std::string depends_on = {};  // a group; its trial is void if a choice of that group wins in the same round

  bool changes_graph() const { return !flags.empty() || !slow_rule.empty(); }
  bool enables_rule() const { return std::ranges::count(flags, "enable", &Tuning::Flag::name) > 0; }
};

// The rewrites of `optimize`. Any choice that changes the graph brings them along.
inline constexpr const char* kRewrites = "rewrites";
inline constexpr const char* kCudaGraph = "CUDA graph";
inline constexpr const char* kPrecision = "precision";
inline constexpr const char* kLayout = "layout";
inline constexpr const char* kAttentionKernel = "attention";

// A graph and a session. With no choices, it is the original in a default session.
class Candidate {
 public:
  Candidate with(const Choice& choice) const;
  Candidate without(const std::string& name) const;
  const Choice* find(const std::string& name) const;

  SessionSettings settings() const;
  // Throws Error.
  SharedForm draft(Forms& forms, const OptimizeOptions& options) const;

 private:
  std::vector<Choice> choices_;
};

}  // namespace onnxvet::commands::tuning
