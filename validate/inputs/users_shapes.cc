#include "validate/inputs/users_shapes.h"

#include <algorithm>

#include "ir/edit/input_names.h"
#include "support/error.h"
#include "validate/inputs/test_data.h"

namespace onnxvet::validate {
namespace {

Shapes shapes_at(const ir::Graph& graph, const std::map<std::string, DimRange>& dims, int64_t DimRange::* size) {
  Shapes shapes;
  for (const auto& [place, range] : ir::by_axis(graph, dims)) {
    const auto& [input, axis] = place;
    const auto [shape, is_new] = shapes.try_emplace(input);
    if (is_new) {
      for (const ir::DeclaredDim& dim : *ir::find_input(graph, input).declared->shape)
        shape->second.push_back(dim.is_fixed() ? *dim.size : -1);
    }
    shape->second[axis] = range.*size;
  }
  return shapes;
}

}  // namespace

std::vector<Shapes> users_shapes(const ir::Graph& graph, const RunOptions& options) {
  for (const auto& [name, range] : options.dims) {
    if (range.least < 0 || range.least > range.usual || range.usual > range.largest)
      fail("the sizes of '{}' must rise from 0 or more: {}, {}, {}", name, range.least, range.usual, range.largest);
  }
  std::vector<Shapes> runs;
  for (const auto size : {&DimRange::usual, &DimRange::least, &DimRange::largest}) {
    Shapes shapes = shapes_at(graph, options.dims, size);
    if (!shapes.empty() && std::ranges::count(runs, shapes) == 0) runs.push_back(std::move(shapes));
  }
  for (const Shapes& named : options.test_shapes) {
    for (const auto& [name, shape] : runs.emplace_back(ir::by_input(graph, named)))
      require_fitting_shape(ir::find_input(graph, name), shape);
  }
  return runs;
}

}  // namespace onnxvet::validate
