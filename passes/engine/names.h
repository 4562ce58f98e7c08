#pragma once

#include <string>

#include "ir/model.h"
#include "passes/engine/tally.h"

namespace onnxvet::passes {

// Hands out names that differ from each other.
class NamePool {
 public:
  // `wanted`, or it with a number.
  std::string take(const std::string& wanted);
  // False if it is taken.
  bool reserve(const std::string& name);
  void release(const std::string& name) { next_suffix_[name] = 0; }

 private:
  Tally next_suffix_;  // 0 for a free name
};

// Names are unique over all graphs, so a patch can read any value in scope without being shadowed.
struct Names {
  NamePool values;
  NamePool nodes;

  // Takes stock of `graph`. Of two equal names, the inner or later one changes.
  void adopt(ir::Graph& graph);
  // Names what a draft adds, nested graphs too. `stem` starts the names of what has none.
  void name_draft(ir::Graph& draft, const std::string& stem);
};

// Gives each node that lacks origins its own label, made unique.
void assign_origins(ir::Model& model);

}  // namespace onnxvet::passes
