#include "ir/edit/edit.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

std::vector<std::string> names_of(const std::vector<Value*>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Value* value : values) names.push_back(value->name);
  return names;
}

std::string listing(const std::vector<Value*>& inputs) {
  constexpr size_t kMostListed = 12;
  if (inputs.empty()) return "none";
  std::vector<std::string> names = names_of(inputs);
  if (names.size() > kMostListed) {
    names.resize(kMostListed);
    names.emplace_back("...");
  }
  return join(names, ", ");
}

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
    if (shape[axis].is_fixed() && shape[axis].size != sizes[axis]) {
      fail("axis {} of input '{}' is fixed at {}, so it cannot become {}: only dynamic axes can be set", axis,
           input.name, shape[axis].size.value_or(0), sizes[axis]);
    }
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

Value& find_input(const Graph& graph, const std::string& name) {
  const std::vector<Value*> required = graph.required_inputs();
  if (name.empty()) {
    if (required.size() != 1) fail("name the input that you mean; the model's inputs are: {}", listing(required));
    return *required.front();
  }
  for (Value* input : graph.inputs()) {
    if (input->name == name) return *input;
  }
  if (const auto likely = closest(name, names_of(graph.inputs()))) {
    fail("the model has no input '{}'; did you mean '{}'?", name, *likely);
  }
  fail("the model has no input '{}'; its inputs are: {}", name, listing(required));
}

void fix_input_shapes(Model& model, const std::map<std::string, Ints>& shapes) {
  for (const auto& [name, sizes] : shapes) fix_shape(find_input(*model.graph, name), sizes);
}

size_t freeze_initializers(Model& model) {
  settle_old_initializers(model);
  Graph& graph = *model.graph;
  const size_t before = graph.inputs().size();
  graph.set_inputs(graph.required_inputs());
  return before - graph.inputs().size();
}

}  // namespace onnxvet::ir
