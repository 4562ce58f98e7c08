#pragma once

#include <functional>
#include <vector>

#include "passes/engine/pattern.h"
#include "passes/engine/rule.h"

namespace onnxvet::passes {

// Finds every way in which a pattern fits at a node, by backtracking.
class Matcher {
 public:
  struct Found {
    const std::vector<Match::Binding>& bindings;
    const std::vector<const Node*>& nodes;  // the root first
    const Value* escaping;                  // an inner value that is needed elsewhere, which spoils the match
  };
  // Returns true to stop the search.
  using Visitor = std::function<bool(const Found&)>;

  // Returns whether the visitor stopped it.
  bool search(const Pattern& pattern, const Node& root, const Visitor& visit);

 private:
  struct Goal {
    const Pattern* pattern;
    const Value* value;
  };
  bool start(const Pattern& pattern, const Node& root);
  bool solve();
  bool meet(const Goal& goal);
  bool meet_value(const Pattern& pattern, const Value* value);
  bool meet_node(const Pattern& pattern, const Node& node);
  bool meet_inputs(const Pattern& pattern, const Node& node, bool swapped);
  template <class Rest>
  bool with_name(const Pattern& pattern, const Value* value, Rest rest);
  const Value* find_escaping() const;

  const Visitor* visit_ = nullptr;
  std::vector<Goal> goals_;
  std::vector<Match::Binding> bindings_;
  std::vector<const Node*> nodes_;
  std::vector<const Node*> exclusive_;
};

}  // namespace onnxvet::passes
