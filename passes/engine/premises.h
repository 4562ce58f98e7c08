#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace onnxvet::passes {

// What inference takes for granted. No rule knows when a fact rests on that, so the driver looks for itself.
class Premises {
 public:
  Premises(const ir::Model& model, bool trust_dim_names);

  // Adds, in the words of Patch::assume, those on which a patch that removes these nodes may rest.
  void add_those_behind(const std::vector<const ir::Node*>& removed, std::vector<std::string>& assumptions) const;

 private:
  std::string trusted_names_;  // empty if no two axes are tied by their name
};

}  // namespace onnxvet::passes
