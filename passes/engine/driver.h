#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "passes/engine/rule.h"

namespace onnxvet::passes {

// An applied patch.
struct Entry {
  std::string rule;
  std::string key;
  std::vector<ir::Origin> origins;  // of the nodes that it removed
  bool computes = false;
};

// A rewrite that was not made.
struct Declined {
  enum class By : uint8_t { Rule, Gate, Ban, KeptNode };
  std::string rule;
  std::string key;
  std::vector<ir::Origin> origins;
  By by = By::Rule;
  std::string id;  // the gate's
  std::string reason;
};

struct Journal {
  std::vector<Entry> applied;       // any prefix of it is a valid model
  std::vector<Declined> rejected;   // once for each key: what was refused, banned or declined aloud
  std::vector<Declined> explained;  // every decline at the nodes of DriverOptions::explain
};

// Globs over rule names. `only` replaces the default set, then `enable` adds, then `disable` removes.
struct Selection {
  std::vector<std::string> only;
  std::vector<std::string> enable;
  std::vector<std::string> disable;
};
// Throws Error, with a suggestion, for a glob that matches no rule.
Rules select_rules(const Rules& rules, const Selection& selection, Dialect dialect);

struct DriverOptions {
  Settings settings;
  std::set<std::string> banned;         // patch keys
  std::vector<std::string> keep_nodes;  // globs over node labels: these nodes are not rewritten
  std::vector<std::string> explain;     // likewise
  std::optional<size_t> stop_after;     // this many patches
  Gate* gate = nullptr;
  Evaluator* evaluator = nullptr;
  std::function<void(const Proposal&)> before_patch;  // called for each accepted patch, but not for transforms
};

// Rewrites `model` in place, deterministically. If it changed anything, the model carries fresh value_info.
Journal run_rules(ir::Model& model, const Rules& rules, const DriverOptions& options);

// The two sides of a proposal as models of their own. An input with the same name is the same value in both,
// and their outputs correspond by position.
struct Fragments {
  ir::Model before;
  ir::Model after;
};
Fragments extract_fragments(const Proposal& proposal);

}  // namespace onnxvet::passes
