#pragma once

#include <string>
#include <utility>

#include "passes/engine/rule.h"

namespace onnxvet::passes::attention {

// A block that misses a form for want of a flag gets the next one, and reports forget what was declined at a node that
// is gone. So the rule declines once more for the whole graph. `Form` tells the rules apart.
template <class Form>
struct FlagHint {
  std::string reason;

  static Rewrite decline(const Match& m, std::string reason) {
    m.context().state<FlagHint>().reason = reason;
    return passes::decline(std::move(reason));
  }

  static Rule added_to(Rule rule) {
    rule.rewrite_graph = [](const ir::Graph& graph, Context& context) {
      const std::string& reason = context.state<FlagHint>().reason;
      return reason.empty() || graph.parent() ? passes::decline("no flag would help") : decline_aloud(reason);
    };
    return rule;
  }
};

// For --assume right-padded.
using LengthsHint = FlagHint<struct Lengths>;

}  // namespace onnxvet::passes::attention
