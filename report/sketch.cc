#include "report/sketch.h"

#include <map>

#include "passes/engine/patch.h"
#include "report/short_shapes.h"

namespace onnxvet::report {
namespace {

// A folded shape chain or an inlined function can be hundreds of nodes, which nobody can read in a drawing.
constexpr size_t kMostNodes = 40;

std::vector<SketchValue> sketch_values(std::span<ir::Value* const> values) {
  std::vector<SketchValue> sketched;
  for (const ir::Value* value : values) {
    if (value) sketched.push_back({value->name, short_text(value->facts), value->constant() != nullptr});
  }
  return sketched;
}

void add(Sketch& sketch, const ir::Node& node) {
  if (node.is("Constant") || sketch.size() == kMostNodes) return;
  sketch.push_back({node.op, node.label(), sketch_values(node.inputs()), sketch_values(node.outputs())});
}

}  // namespace

Sketch sketch_of(const ir::Node& node) {
  Sketch sketch;
  add(sketch, node);
  return sketch;
}

NodesByOrigin::NodesByOrigin(const ir::Model& model) {
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    if (!node.origins.empty()) nodes_.emplace(node.origins.front().get(), std::pair(nodes_.size(), &node));
  });
}

Sketch NodesByOrigin::sketch(const std::vector<ir::Origin>& origins) const {
  std::map<size_t, const ir::Node*> in_order;
  for (const ir::Origin& origin : origins) {
    const auto [first, end] = nodes_.equal_range(origin.get());
    for (auto entry = first; entry != end; ++entry) in_order.insert(entry->second);
  }
  Sketch drawn;
  for (const auto& [position, node] : in_order) add(drawn, *node);
  return drawn;
}

Sketches sketches_of(const passes::Proposal& proposal) {
  Sketches sketches;
  for (const ir::Node* node : proposal.removed) add(sketches.before, *node);
  for (const ir::Node& node : proposal.patch.draft()) add(sketches.after, node);
  return sketches;
}

}  // namespace onnxvet::report
