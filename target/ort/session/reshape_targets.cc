// A Reshape's target that is a Concat becomes a constant, if each part is a constant or the input's own size on that
// axis (written 0), but for at most one single size (written -1).

#include "target/ort/session/rewrites.h"

namespace onnxvet::target {
namespace {

using ir::Node;
using ir::Value;

bool is_own_size(const Value& part, const Value& data, int64_t axis) {
  const Node* unsqueeze = part.produced_by("Unsqueeze");
  const Node* gather = unsqueeze && unsqueeze->input(0) ? unsqueeze->input(0)->produced_by("Gather") : nullptr;
  const Node* shape = gather && gather->input(0) ? gather->input(0)->produced_by("Shape") : nullptr;
  const ir::Tensor* index = gather ? gather->constant_input(1) : nullptr;
  return shape && shape->input(0) == &data && shape->int_or("start", 0) == 0 && !shape->find_attribute("end") &&
         index && index->count() == 1 && index->int_at(0) == axis;
}

bool has_constant_form(const Node& concat, const Value& data) {
  int64_t axis = 0;
  int inferred = 0;
  for (const Value* part : concat.inputs()) {
    if (!part) return false;
    if (const ir::Tensor* sizes = part->constant()) {
      for (int64_t i = 0; i < sizes->count(); ++i) inferred += sizes->int_at(i) == -1 ? 1 : 0;
      axis += sizes->count();
      continue;
    }
    if (part->rank() != 1 || !(part->shape()->front() == 1)) return false;
    inferred += is_own_size(*part, data, axis++) ? 0 : 1;
  }
  return inferred <= 1;
}

}  // namespace

bool fuse_reshape_targets(ir::Graph& graph) {
  const size_t before = graph.size();
  for (const Node& node : graph) {
    if (!node.is("Reshape") || node.int_or("allowzero", 0) != 0 || !node.input(0) || !node.input(1)) continue;
    Node* concat = node.input(1)->produced_by("Concat");
    if (concat && node.input(1)->sole_user() && has_constant_form(*concat, *node.input(0))) LoadedModel::fold(*concat);
  }
  return graph.size() < before;
}

}  // namespace onnxvet::target
