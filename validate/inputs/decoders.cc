#include "validate/inputs/decoders.h"

#include <algorithm>
#include <cmath>

namespace onnxvet::validate {
namespace {

using Role = Sizer::Role;

// Above those of the cases, so that the earlier tokens are others.
constexpr uint64_t kEarlierCaseNumber = 1 << 15;

std::vector<std::string> inputs_with(Role role, const Sizer& sizer) {
  std::vector<std::string> names;
  for (const Sizer::Axis& axis : sizer.axes()) {
    if (axis.role == role) names.push_back(axis.input);
  }
  return names;
}

// Those of the run that takes all the past tokens at once.
Shapes earlier_sizes(const Sizer& sizer, Shapes sizes) {
  const int64_t past = sizer.past_length(sizes);
  const int64_t sequence = sizer.sequence_length(sizes);
  for (const Sizer::Axis& axis : sizer.axes()) {
    int64_t& size = sizes.at(axis.input)[axis.index];
    const bool counts_tokens = axis.role == Role::Sequence && size == sequence && !mentions(axis.input, "encoder");
    if (axis.role == Role::Past) size = 0;
    if (axis.role == Role::Total || counts_tokens) size = past;
  }
  return sizes;
}

// Each row of the result is made from the same row of `later`, which begins at `start`.
ir::Tensor earlier_rows(const ir::Tensor& later, const ir::Ints& dims,
                        const std::function<double(int64_t start, int64_t index)>& element) {
  std::vector<double> values;
  for (int64_t start = 0; start < later.count(); start += later.dims().back()) {
    for (int64_t i = 0; i < dims.back(); ++i) values.push_back(element(start, i));
  }
  return ir::Tensor::from_doubles(later.dtype(), dims, values);
}

// What the earlier run has in common with the case: its mask so far, the positions before, and any other input.
Given earlier_inputs(const InputPlan& plan, const TestCase& inputs, const Shapes& sizes) {
  Given given;
  for (const ir::Value* input : plan.model().graph->required_inputs()) {
    const runtime::Datum& datum = inputs.feeds.at(input->name);
    const ir::Ints& dims = sizes.at(input->name);
    const Purpose::Kind kind = purpose_of(*input).kind;
    if (datum.kind != ir::Kind::Tensor || dims.empty()) {
      given.feeds[input->name] = datum;
      continue;
    }
    const ir::Tensor& later = datum.tensors.front();
    const bool has_same_rows = later.count() > 0 && std::equal(dims.begin(), dims.end() - 1, later.dims().begin());
    if (kind == Purpose::Kind::Position && has_same_rows) {
      given.feeds[input->name].tensors = {earlier_rows(later, dims, [&](int64_t start, int64_t i) {
        return std::max(0.0, later.at(start) - static_cast<double>(dims.back() - i));
      })};
    } else if (kind == Purpose::Kind::Mask && has_same_rows && dims.back() <= later.dims().back()) {
      given.feeds[input->name].tensors = {
          earlier_rows(later, dims, [&](int64_t start, int64_t i) { return later.at(start + i); })};
    } else if (dims == later.dims() && kind != Purpose::Kind::Index && kind != Purpose::Kind::UsesCache) {
      given.feeds[input->name] = datum;
    }
  }
  return given;
}

bool can_replace(const runtime::Datum& output, const ir::Tensor& cache) {
  if (output.kind != ir::Kind::Tensor) return false;
  const ir::Tensor& made = output.tensors.front();
  return made.dtype() == cache.dtype() && made.dims() == cache.dims() && ir::is_float(made.dtype()) &&
         std::ranges::all_of(made.doubles(), [](double value) { return std::isfinite(value); });
}

}  // namespace

std::optional<TestCase> with_own_cache(const InputPlan& plan, const TestCase& inputs, const Run& run) {
  const std::vector<std::string> caches = inputs_with(Role::Past, plan.sizer());
  const auto is_noise = [&](const std::string& name) {
    return std::ranges::count(inputs.generated, name) > 0 && inputs.feeds.at(name).kind == ir::Kind::Tensor;
  };
  if (!plan.sizer().has_past() || plan.sizer().past_length(inputs.sizes) == 0 || !std::ranges::all_of(caches, is_noise))
    return std::nullopt;
  const Shapes sizes = earlier_sizes(plan.sizer(), inputs.sizes);
  const runtime::RunResult earlier =
      run(plan.fill(sizes, Style::Noise, earlier_inputs(plan, inputs, sizes), kEarlierCaseNumber).feeds);
  // Exporters give the caches in the order in which they take them.
  TestCase result = inputs;
  auto output = earlier.outputs.begin();
  for (const std::string& name : caches) {
    runtime::Datum& cache = result.feeds.at(name);
    output = std::find_if(output, earlier.outputs.end(),
                          [&](const runtime::Datum& made) { return can_replace(made, cache.tensors.front()); });
    if (output == earlier.outputs.end()) return std::nullopt;
    cache = *output++;
  }
  return result;
}

void give_own_caches(FoundCases& found, const InputPlan& plan, const Run& run) {
  for (size_t i = 0; i < found.cases.size(); ++i) {
    try {
      std::optional<TestCase> inputs = with_own_cache(plan, found.cases[i], run);
      if (!inputs) continue;
      found.results[i] = run(inputs->feeds);
      found.cases[i] = std::move(*inputs);
    } catch (const runtime::BackendError&) {
      continue;
    }
  }
}

LeftPadding left_padding(const InputPlan& plan, const TestCase& inputs) {
  const std::vector<std::string> masks = inputs_with(Role::Total, plan.sizer());
  if (masks.empty() || inputs.feeds.at(masks.front()).kind != ir::Kind::Tensor) return {};
  const ir::Tensor& mask = inputs.feeds.at(masks.front()).tensors.front();
  // A mask of floats may be a bias, whose zeros hide nothing.
  if (mask.rank() != 2 || !ir::is_numeric(mask.dtype()) || ir::is_float(mask.dtype())) return {};
  LeftPadding padding{mask.dims()[1], ir::Ints(mask.dims()[0])};
  for (int64_t row = 0; row < mask.dims()[0]; ++row) {
    int64_t& count = padding.counts[row];
    while (count < padding.length && mask.at((row * padding.length) + count) == 0) ++count;
  }
  return padding;
}

}  // namespace onnxvet::validate
