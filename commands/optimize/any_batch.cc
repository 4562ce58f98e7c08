#include "commands/optimize/any_batch.h"

#include <algorithm>

#include "ir/batch/batch.h"
#include "ir/copy.h"
#include "ir/edit/input_names.h"
#include "passes/engine/driver.h"
#include "support/error.h"
#include "target/registry.h"
#include "validate/inputs/users_shapes.h"
#include "validate/validator.h"

namespace onnxvet::commands {
namespace {

// A first, a middle and a last one.
constexpr int64_t kBatchesCompared = 3;

std::span<const ir::DeclaredDim> dims_of(const ir::Value* input) {
  const bool has_shape = input->declared && input->declared->kind == ir::Kind::Tensor && input->declared->shape;
  return has_shape ? std::span<const ir::DeclaredDim>(*input->declared->shape) : std::span<const ir::DeclaredDim>();
}

std::string free_axis_name(const ir::Graph& graph) {
  std::string name = "batch";
  while (!ir::matching_axes(graph, name).empty()) name += "_";
  return name;
}

// Exporters compute even axes and pads with nodes.
void inline_and_fold(ir::Model& model) {
  const passes::Selection selection{.only = {"inline/*", "fold/*", "clean/constant-if"}};
  passes::run_rules(model, passes::select_rules(passes::builtin_rules(), selection, target::portable_spec()), {});
}

// The axis of `leader`, and one of its size in each other input. A state or a cache has it second, as in
// [layers, batch, width]. A list of one may be for each row or for all, and a flag is for all.
ir::FixedBatch batch_like(const ir::Value& leader, int64_t leading_axis, bool with_lists) {
  ir::FixedBatch batch{*dims_of(&leader)[leading_axis].size, {{leader.name, leading_axis}}};
  for (const ir::Value* input : leader.graph().required_inputs()) {
    const std::span<const ir::DeclaredDim> dims = dims_of(input);
    if (dims.empty() || (dims.size() == 1 && (!with_lists || input->declared->dtype == ir::DType::Bool))) continue;
    for (const int64_t axis : {leading_axis, 1 - leading_axis}) {
      if ((axis == 0 || dims.size() > 2) && dims[axis].size == batch.size) batch.axes.emplace(input->name, axis);
    }
  }
  return batch;
}

std::pair<ir::FixedBatch, ir::OutputAxes> widen_first(ir::Model& model, const std::vector<ir::FixedBatch>& guesses) {
  std::string first_obstacle;
  for (const ir::FixedBatch& batch : guesses) {
    if (batch.size == 0) fail("the batch is fixed at 0, so nothing tells what a row would give");
    try {
      return {batch, ir::make_batch_dynamic(model, batch, free_axis_name(*model.graph))};
    } catch (const Error& error) {
      if (first_obstacle.empty()) first_obstacle = error.what();
    }
  }
  fail("the batch of {} cannot change: {}; export the model at the size that you need", guesses.front().size,
       first_obstacle);
}

void note_shared_inputs(const ir::Graph& graph, const ir::FixedBatch& batch, Report& report) {
  std::vector<std::string> shared;
  for (const ir::Value* input : graph.required_inputs()) {
    if (!batch.axes.contains(input->name)) shared.push_back(input->name);
  }
  if (!shared.empty()) report.notes.push_back("all rows of the batch share these inputs: " + join(shared, ", "));
}

// The user's shapes are for the widened model, and only their other axes are of use. Test data has its own batch.
RunOptions options_for_rows(const ir::Model& widened, const ir::FixedBatch& batch, const OptimizeOptions& given) {
  RunOptions options = given.run;
  options.test_shapes = validate::users_shapes(*widened.graph, options);
  options.test_shapes.resize(std::min<size_t>(options.test_shapes.size(), 1));
  for (Shapes& shapes : options.test_shapes) {
    for (const auto& [input, axis] : batch.axes) {
      if (shapes.contains(input)) shapes[input][axis] = kBatchesCompared * batch.size;
    }
  }
  options.dims.clear();
  options.test_data.clear();
  options.test_inputs.clear();
  return options;
}

}  // namespace

std::vector<ir::FixedBatch> guess_fixed_batch(const ir::Graph& graph, Report& report) {
  const std::vector<ir::Value*> inputs = graph.required_inputs();
  if (inputs.empty()) fail("the model has no input, and so no batch");
  const auto has_rows = [](const ir::Value* input) { return dims_of(input).size() > 1; };
  const auto first = std::ranges::find_if(inputs, has_rows);
  const ir::Value* leader = first == inputs.end() ? inputs.front() : *first;
  if (dims_of(leader).empty()) fail("input '{}' declares no axis, so its batch cannot be found", leader->name);
  if (!dims_of(leader).front().is_fixed()) {
    report.notes.push_back(
        text("the first axis of '{}' is dynamic already, so --dynamic-batch did nothing", leader->name));
    return {};
  }
  std::vector<ir::FixedBatch> guesses;
  // A sequence may come first, as in [steps, 1, width].
  const bool may_be_second = dims_of(leader).size() == 3 && dims_of(leader)[1].size == 1;
  for (int64_t axis = 0; axis <= static_cast<int64_t>(may_be_second); ++axis) {
    for (const bool with_lists : {true, false}) guesses.push_back(batch_like(*leader, axis, with_lists));
  }
  return guesses;
}

Verdict allow_any_batch(ir::Model& model, const std::vector<ir::FixedBatch>& guesses, const OptimizeOptions& options,
                        Report& report) {
  ir::settle_old_initializers(model);
  const ir::Model given = ir::copy_model(model);
  inline_and_fold(model);
  const auto [batch, outputs] = widen_first(model, guesses);
  note_shared_inputs(*model.graph, batch, report);
  if (!options.validate) return {.reason = "validation is off"};

  const ir::Model row_by_row = ir::one_batch_at_a_time(given, batch, outputs, kBatchesCompared);
  const RunOptions run = options_for_rows(model, batch, options);
  const Verdict verdict = validate::Validator(row_by_row, run, target::portable_spec()).validate(model).verdict;
  if (verdict.status == Verdict::Status::Verified) {
    report.notes.push_back(
        text("each row of a batch of {} gave what the original gives it in a batch of {} (largest error {:.2g})",
             kBatchesCompared * batch.size, batch.size, verdict.largest_error.value_or(0)));
  }
  return verdict;
}

}  // namespace onnxvet::commands
