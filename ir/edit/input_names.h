#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

// The names by which users speak of a model's inputs and of their axes.
namespace onnxvet::ir {

// The declared name, or "x.dim2" for an axis that has none.
std::string axis_name(const Value& input, int64_t axis);

struct DynamicAxis {
  Value* input;
  int64_t axis;
};
// Of the required inputs.
std::vector<DynamicAxis> dynamic_axes(const Graph& graph);

// What has that very name, or else all that it matches as a glob. The empty name means the only required input.
std::vector<Value*> matching_inputs(const Graph& graph, const std::string& name);
std::vector<DynamicAxis> matching_axes(const Graph& graph, const std::string& name);

// Likewise, but each throws Error where nothing matches.
std::vector<Value*> find_inputs(const Graph& graph, const std::string& name);
std::vector<DynamicAxis> find_axes(const Graph& graph, const std::string& name);
// Also throws for a glob that matches several.
Value& find_input(const Graph& graph, const std::string& name);

// Keyed by the inputs' own names. An input's own name beats a glob.
template <class T>
std::map<std::string, T> by_input(const Graph& graph, const std::map<std::string, T>& named) {
  std::map<std::string, T> resolved;
  for (const auto& [name, value] : named) {
    for (const Value* input : find_inputs(graph, name)) {
      if (input->name == name || !named.contains(input->name)) resolved[input->name] = value;
    }
  }
  return resolved;
}

// Keyed by an input's name and an axis. An axis's own name beats a glob.
template <class T>
std::map<std::pair<std::string, int64_t>, T> by_axis(const Graph& graph, const std::map<std::string, T>& named) {
  std::map<std::pair<std::string, int64_t>, T> resolved;
  for (const auto& [name, value] : named) {
    for (const auto& [input, axis] : find_axes(graph, name)) {
      const std::string own = axis_name(*input, axis);
      if (own == name || !named.contains(own)) resolved[{input->name, axis}] = value;
    }
  }
  return resolved;
}

}  // namespace onnxvet::ir
