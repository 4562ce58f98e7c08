#include "commands/folder/own_options.h"

#include <algorithm>

#include "ir/edit/input_names.h"
#include "support/error.h"

namespace onnxvet::commands {
namespace {

auto has_input(const ir::Graph& graph) {
  return [&](const std::string& name) { return !ir::matching_inputs(graph, name).empty(); };
}

auto has_axis(const ir::Graph& graph) {
  return [&](const std::string& name) { return !ir::matching_axes(graph, name).empty(); };
}

}  // namespace

template <class Named, class Has>
void OptionSharer::keep(Named& named, const char* kind, Has has) {
  std::erase_if(named, [&](const auto& entry) {
    const std::string what = entry.first.empty() ? "a single input" : text("{} '{}'", kind, entry.first);
    offered_.insert(what);
    if (has(entry.first)) taken_.insert(what);
    return !has(entry.first);
  });
}

void OptionSharer::narrow(RunOptions& options, const ir::Graph& graph) {
  if (!options.test_data.empty() || !options.test_inputs.empty())
    fail("--test-data is for one model; for a folder, use --dim, --test-shape and --test-range");
  for (Shapes& shapes : options.test_shapes) keep(shapes, "an input", has_input(graph));
  std::erase_if(options.test_shapes, [](const Shapes& shapes) { return shapes.empty(); });
  keep(options.test_ranges, "an input", has_input(graph));
  keep(options.dims, "a dynamic axis", has_axis(graph));
  keep(options.output_tolerances, "an output",
       [&](const std::string& name) { return std::ranges::count(graph.outputs(), name, &ir::Value::name) > 0; });
}

OptimizeOptions OptionSharer::share(OptimizeOptions options, const ir::Graph& graph) {
  if (!options.inputs.empty() || !options.outputs.empty()) fail("--inputs and --outputs cut one model, not a folder");
  keep(options.input_shapes, "an input", has_input(graph));
  keep(options.fixed_dims, "a dynamic axis", has_axis(graph));
  narrow(options.run, graph);
  return options;
}

CheckOptions OptionSharer::share(CheckOptions options, const ir::Graph& graph) {
  narrow(options.run, graph);
  return options;
}

void OptionSharer::require_all_taken() const {
  for (const std::string& what : offered_) {
    if (!taken_.contains(what)) fail("no model in the folder has {}", what);
  }
}

}  // namespace onnxvet::commands
