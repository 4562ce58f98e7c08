#include "commands/check/larger_sizes.h"

#include <algorithm>

#include "commands/common/reproduction.h"

namespace onnxvet::commands {
namespace {

// Null if no note foretold it.
Problem* note_for(const Problem& seen, Problems& predicted) {
  const auto note = std::ranges::find_if(predicted, [&](const Problem& problem) {
    return !problem.is_error() && problem.hazard && reproduces(seen, problem);
  });
  return seen.symptoms.front().on_gpu && note != predicted.end() ? &*note : nullptr;
}

// Every dynamic axis but the first gets twice its size, which keeps it a multiple of the model's strides.
Shapes doubled(Shapes sizes, const ir::Model& model) {
  for (const ir::Value* input : model.graph->required_inputs()) {
    if (!input->declared || !input->declared->shape || !sizes.contains(input->name)) continue;
    ir::Ints& dims = sizes.at(input->name);
    for (size_t i = 1; i < std::min(dims.size(), input->declared->shape->size()); ++i) {
      if (!(*input->declared->shape)[i].is_fixed()) dims[i] *= 2;
    }
  }
  return sizes;
}

// For each axis, the largest size that was tried.
Shapes widest(const std::vector<validate::TestCase>& cases) {
  Shapes sizes = cases.front().sizes;
  for (const validate::TestCase& tried : cases) {
    for (auto& [name, dims] : sizes) {
      const ir::Ints& other = tried.sizes.at(name);
      for (size_t i = 0; i < std::min(dims.size(), other.size()); ++i) dims[i] = std::max(dims[i], other[i]);
    }
  }
  return sizes;
}

}  // namespace

std::optional<Observation> retry_at_larger_sizes(const Observation& observation, const ir::Model& model,
                                                 CheckOptions options, Problems& predicted) {
  const bool sizes_were_ours = !observation.cases.empty() && !observation.cases.front().from_user;
  const bool all_were_foretold = std::ranges::all_of(
      observation.problems, [&](const Problem& seen) { return note_for(seen, predicted) != nullptr; });
  if (observation.problems.empty() || !sizes_were_ours || !all_were_foretold) return std::nullopt;

  const Shapes largest_tried = widest(observation.cases);
  for (const Shapes& sizes : {largest_tried, doubled(largest_tried, model)}) {
    options.run.test_shapes = {sizes};
    Observation retried = observe_model(model, options);
    if (!retried.problems.empty()) continue;
    for (const Problem& seen : observation.problems)
      note_for(seen, predicted)->symptoms.push_back(seen.symptoms.front());
    return retried;
  }
  return std::nullopt;
}

}  // namespace onnxvet::commands
