#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "passes/engine/rule.h"

namespace onnxvet::passes {

// A change that was made.
struct Entry {
  enum class Kind : uint8_t {
    Patch,
    Transform,  // of the whole model, which the user asked for
  };
  std::string rule;
  std::string key;
  std::vector<ir::Origin> origins;  // of the nodes that it removed
  bool computes = false;
  Kind kind = Kind::Patch;
  std::vector<std::string> assumptions = {};  // see Patch::assume
};

// A rewrite that was not made.
struct Declined {
  enum class By : uint8_t { Rule, Constraint, Cost, Ban, KeptNode };
  std::string rule;
  std::string key;
  std::vector<ir::Origin> origins;
  By by = By::Rule;
  std::string constraint;  // its id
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
Rules select_rules(const Rules& rules, const Selection& selection, const target::Spec& target);

struct DriverOptions {
  Settings settings;
  std::set<std::string> banned;      // patch keys
  std::vector<std::string> explain;  // globs over node labels
  std::optional<size_t> stop_after;  // this many entries of the journal
  std::optional<Phase> stop_before;
  Gate* gate = nullptr;
  Evaluator* evaluator = nullptr;
  // Called for each entry of the journal: before a patch is applied, and after a transform, which has no proposal.
  std::function<void(const Entry&, const Proposal*)> on_entry;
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
