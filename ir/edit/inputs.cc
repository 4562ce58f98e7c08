#include "ir/edit/edit.h"
#include "ir/edit/input_names.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

void fix_shape(Value& input, const Ints& sizes) {
  if (!input.declared || input.declared->kind != Kind::Tensor) {
    fail("input '{}' is not a tensor, so it takes no shape", input.name);
  }
  std::vector<DeclaredDim> shape = input.declared->shape.value_or(std::vector<DeclaredDim>(sizes.size()));
  if (shape.size() != sizes.size()) {
    fail("input '{}' has {} axes, but the shape {} has {}", input.name, shape.size(), list_text(sizes), sizes.size());
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] < 0) continue;
    if (const Tensor* fallback = input.initializer();
        fallback && (fallback->dims().size() != sizes.size() || fallback->dims()[axis] != sizes[axis])) {
      fail("input '{}' has a default value of shape {}, which does not fit {}", input.name, list_text(fallback->dims()),
           list_text(sizes));
    }
    shape[axis].size = sizes[axis];
    shape[axis].name.clear();
  }
  input.declared->shape = std::move(shape);
}

}  // namespace

void fix_input_shapes(Model& model, const std::map<std::string, Ints>& shapes) {
  for (const auto& [name, sizes] : by_input(*model.graph, shapes)) fix_shape(find_input(*model.graph, name), sizes);
}

void fix_dims(Model& model, const std::map<std::string, int64_t>& sizes) {
  for (const auto& [axis, size] : by_axis(*model.graph, sizes)) {
    DeclaredDim& dim = find_input(*model.graph, axis.first).declared->shape->at(axis.second);
    dim.size = size;
    dim.name.clear();
  }
}

size_t freeze_initializers(Model& model) {
  settle_old_initializers(model);
  Graph& graph = *model.graph;
  const size_t before = graph.inputs().size();
  graph.set_inputs(graph.required_inputs());
  return before - graph.inputs().size();
}

}  // namespace onnxvet::ir
