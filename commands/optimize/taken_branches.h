#pragma once

#include "validate/coverage/goal.h"

namespace onnxvet::commands {

// The branches of the original that its test cases took. Two branches often have the same names, which the passes make
// distinct. So these are the branches of a copy that has the names which the patches know.
class TakenBranches {
 public:
  // `cases` must outlive it.
  TakenBranches(const ir::Model& original, const validate::CasesBySubgraph& cases);

  const ir::Model& model() const { return model_; }
  // The one that holds the node with this label. Null if none does.
  const ir::Graph* around(const std::string& label) const;
  const validate::TestCase& inputs_for(const ir::Graph& branch) const { return *inputs_.at(&branch); }

 private:
  ir::Model model_;
  std::unordered_map<std::string, const ir::Graph*> by_label_;
  std::unordered_map<const ir::Graph*, const validate::TestCase*> inputs_;
};

}  // namespace onnxvet::commands
