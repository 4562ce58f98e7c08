#include "commands/check/size_ranges.h"

#include "ir/edit/input_names.h"
#include "validate/inputs/values.h"

namespace onnxvet::commands {

ir::AxisRanges given_ranges(const ir::Graph& graph, const RunOptions& options) {
  ir::AxisRanges ranges;
  for (const auto& [axis, range] : ir::by_axis(graph, options.dims)) ranges[axis] = {range.least, range.largest};
  return ranges;
}

ir::AxisRanges likely_ranges(const ir::Graph& graph, const RunOptions& options) {
  constexpr int64_t kLargestBatch = 1024;
  constexpr int64_t kLongestAxis = 1 << 20;
  ir::AxisRanges ranges = given_ranges(graph, options);
  for (const auto& [input, axis] : ir::dynamic_axes(graph)) {
    const std::string name = ir::axis_name(*input, axis);
    const bool is_batch = validate::mentions(name, "batch") || (axis == 0 && input->declared->shape->size() > 1);
    const bool starts_empty =
        !is_batch && (validate::mentions(input->name, "past") || validate::mentions(input->name, "cache"));
    ranges.try_emplace({input->name, axis}, ir::Bounds{starts_empty ? 0 : 1, is_batch ? kLargestBatch : kLongestAxis});
  }
  return ranges;
}

}  // namespace onnxvet::commands
