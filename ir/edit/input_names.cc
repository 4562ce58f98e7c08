#include "ir/edit/input_names.h"

#include <algorithm>

#include "support/error.h"

namespace onnxvet::ir {
namespace {

using Names = std::vector<std::string>;

std::string name_of_input(const Value* input) { return input->name; }
std::string name_of_axis(const DynamicAxis& axis) { return axis_name(*axis.input, axis.axis); }

// Each once.
template <class T, class Namer>
Names names_of(const std::vector<T>& items, Namer name_of) {
  Names names;
  for (const T& item : items) {
    if (std::ranges::count(names, name_of(item)) == 0) names.push_back(name_of(item));
  }
  return names;
}

std::string listing(Names names) {
  constexpr size_t kMostListed = 12;
  if (names.empty()) return "none";
  if (names.size() > kMostListed) {
    names.resize(kMostListed);
    names.emplace_back("...");
  }
  return join(names, ", ");
}

std::string input_listing(const Graph& graph) { return listing(names_of(graph.required_inputs(), name_of_input)); }

}  // namespace

std::string axis_name(const Value& input, int64_t axis) {
  const std::string& name = input.declared->shape->at(axis).name;
  return name.empty() || name == "?" ? text("{}.dim{}", input.name, axis) : name;
}

std::vector<DynamicAxis> dynamic_axes(const Graph& graph) {
  std::vector<DynamicAxis> axes;
  for (Value* input : graph.required_inputs()) {
    if (!input->declared || !input->declared->shape) continue;
    for (int64_t axis = 0; axis < std::ssize(*input->declared->shape); ++axis) {
      if (!(*input->declared->shape)[axis].is_fixed()) axes.push_back({input, axis});
    }
  }
  return axes;
}

std::vector<Value*> matching_inputs(const Graph& graph, const std::string& name) {
  const auto own = std::ranges::find(graph.inputs(), name, &Value::name);
  if (own != graph.inputs().end()) return {*own};
  std::vector<Value*> inputs = graph.required_inputs();
  if (name.empty() && inputs.size() == 1) return inputs;
  std::erase_if(inputs, [&](const Value* input) { return !glob_matches(name, input->name); });
  return inputs;
}

std::vector<DynamicAxis> matching_axes(const Graph& graph, const std::string& name) {
  std::vector<DynamicAxis> axes = dynamic_axes(graph);
  const bool is_own = std::ranges::count(axes, name, name_of_axis) > 0;
  std::erase_if(axes, [&](const DynamicAxis& axis) {
    return is_own ? name_of_axis(axis) != name : !glob_matches(name, name_of_axis(axis));
  });
  return axes;
}

std::vector<Value*> find_inputs(const Graph& graph, const std::string& name) {
  std::vector<Value*> inputs = matching_inputs(graph, name);
  if (!inputs.empty()) return inputs;
  if (name.empty()) fail("name the input that you mean; the model's inputs are: {}", input_listing(graph));
  if (const auto likely = closest(name, names_of(graph.inputs(), name_of_input)))
    fail("the model has no input '{}'; did you mean '{}'?", name, *likely);
  fail("the model has no input '{}'; its inputs are: {}", name, input_listing(graph));
}

std::vector<DynamicAxis> find_axes(const Graph& graph, const std::string& name) {
  std::vector<DynamicAxis> axes = matching_axes(graph, name);
  if (!axes.empty()) return axes;
  fail("no input has a dynamic axis '{}'; the model's are: {}", name,
       listing(names_of(dynamic_axes(graph), name_of_axis)));
}

Value& find_input(const Graph& graph, const std::string& name) {
  const std::vector<Value*> inputs = find_inputs(graph, name);
  if (inputs.size() > 1) fail("'{}' matches several inputs: {}", name, listing(names_of(inputs, name_of_input)));
  return *inputs.front();
}

}  // namespace onnxvet::ir
