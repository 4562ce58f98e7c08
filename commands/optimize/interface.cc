#include "commands/optimize/interface.h"

#include <algorithm>

#include "commands/optimize/any_batch.h"
#include "ir/copy.h"
#include "ir/edit/edit.h"
#include "ir/edit/input_names.h"
#include "ir/infer/inference.h"
#include "support/error.h"

namespace onnxvet::commands {
namespace {

// A fixed axis that --input-shape gives another size.
struct Overwrite {
  std::string input;
  int64_t axis;
  int64_t from;
  int64_t to;
};

std::vector<Overwrite> find_overwrites(const ir::Graph& graph, const Shapes& shapes) {
  std::vector<Overwrite> found;
  for (const auto& [name, sizes] : shapes) {
    const ir::Value& input = ir::find_input(graph, name);
    if (input.initializer() || !input.declared || !input.declared->shape) continue;
    const std::vector<ir::DeclaredDim>& dims = *input.declared->shape;
    for (int64_t axis = 0; dims.size() == sizes.size() && axis < std::ssize(dims); ++axis) {
      if (sizes[axis] >= 0 && dims[axis].is_fixed() && dims[axis].size != sizes[axis])
        found.push_back({name, axis, *dims[axis].size, sizes[axis]});
    }
  }
  return found;
}

// A first axis is the batch. So is, in each other input, an axis that changes in the same way. Takes those out.
std::optional<ir::FixedBatch> take_batch(std::vector<Overwrite>& overwrites) {
  const auto leading = std::ranges::find(overwrites, 0, &Overwrite::axis);
  if (leading == overwrites.end()) return std::nullopt;
  const int64_t wanted = leading->to;
  ir::FixedBatch batch{leading->from};
  std::erase_if(overwrites, [&](const Overwrite& other) {
    return other.from == batch.size && other.to == wanted && batch.axes.emplace(other.input, other.axis).second;
  });
  return batch;
}

// What the file says of the outputs' sizes was for the old inputs.
void forget_declared_sizes(ir::Model& model) {
  ir::for_each_node(*model.graph, [](const ir::Node& node) {
    for (ir::Value* output : node.outputs()) {
      if (output && output->declared && output->declared->shape)
        std::ranges::fill(*output->declared->shape, ir::DeclaredDim());
    }
  });
}

// A node of the main graph always runs.
const ir::Contradiction* find_fatal(const ir::Inference& inference) {
  const auto& all = inference.contradictions();
  const auto found = std::ranges::find_if(all, [](const auto& one) { return !one.node->graph().parent(); });
  return found == all.end() ? nullptr : &*found;
}

bool may_run(ir::Model model) {
  ir::Inference inference(model);
  inference.infer_model();
  return !find_fatal(inference);
}

// The outputs' sizes follow, even if no rule fires.
void settle_sizes(ir::Model& model, ir::Model unsettled, const std::vector<Overwrite>& overwrites, Report& report) {
  if (!overwrites.empty()) forget_declared_sizes(model);
  ir::Inference inference(model);
  inference.infer_model();
  if (const ir::Contradiction* fatal = find_fatal(inference)) {
    const auto& [node, cause] = *fatal;
    for (const auto& [input, axis, from, to] : overwrites) {
      fail("axis {} of input '{}' cannot go from {} to {}: {} '{}' was made for the old size ({})", axis, input, from,
           to, node->op, node->label(), cause);
    }
    if (may_run(std::move(unsettled))) {
      fail("the model cannot run at the sizes of --fix-dim and --input-shape: at {} '{}', {}", node->op, node->label(),
           cause);
    }
  }
  ir::declare_facts(model);
  if (overwrites.empty()) return;
  report.notes.push_back(text(
      "the model was made for a size of {} on axis {} of '{}', so nothing tells whether its values are meant at {}: "
      "the result is held to the same nodes at the new size",
      overwrites.front().from, overwrites.front().axis, overwrites.front().input, overwrites.front().to));
}

}  // namespace

std::optional<Verdict> edit_interface(ir::Model& model, const OptimizeOptions& options, Report& report) {
  if (!options.inputs.empty() || !options.outputs.empty()) ir::cut_model(model, options.inputs, options.outputs);
  if (options.freeze_initializers) ir::freeze_initializers(model);
  const Shapes shapes = ir::by_input(*model.graph, options.input_shapes);
  std::vector<Overwrite> overwrites = find_overwrites(*model.graph, shapes);
  std::optional<ir::FixedBatch> batch = take_batch(overwrites);
  if (batch && options.dynamic_batch) fail("--input-shape gives the batch a size, and --dynamic-batch takes it away");
  std::vector<ir::FixedBatch> guesses = batch ? std::vector{*batch} : std::vector<ir::FixedBatch>();
  if (options.dynamic_batch) guesses = guess_fixed_batch(*model.graph, report);
  // The other sizes come first, since following the batch takes them for given.
  Shapes other_sizes = shapes;
  for (const auto& [input, axis] : batch.value_or(ir::FixedBatch()).axes) other_sizes[input][axis] = -1;
  if (!shapes.empty() || !options.fixed_dims.empty()) {
    ir::Model unsettled = ir::copy_model(model);
    ir::fix_dims(model, options.fixed_dims);
    ir::fix_input_shapes(model, other_sizes);
    settle_sizes(model, std::move(unsettled), overwrites, report);
  }
  if (guesses.empty()) return std::nullopt;
  const Verdict rows = allow_any_batch(model, guesses, options, report);
  ir::Model any_batch = ir::copy_model(model);
  if (batch) ir::fix_input_shapes(model, shapes);
  settle_sizes(model, std::move(any_batch), {}, report);
  return rows;
}

}  // namespace onnxvet::commands
