#pragma once

#include <unordered_map>

#include "onnxvet/report.h"
#include "passes/engine/context.h"

namespace onnxvet::report {

struct Sketches {
  Sketch before;
  Sketch after;
};

// One node, for a finding.
Sketch sketch_of(const ir::Node& node);

// The nodes of a rewritten model by the given node that each stands for, to draw where a rule declined.
class NodesByOrigin {
 public:
  explicit NodesByOrigin(const ir::Model& model);
  Sketch sketch(const std::vector<ir::Origin>& origins) const;

 private:
  std::unordered_multimap<const std::string*, std::pair<size_t, const ir::Node*>> nodes_;  // with its position
};

// What a proposal removes, and what it adds.
Sketches sketches_of(const passes::Proposal& proposal);

}  // namespace onnxvet::report
