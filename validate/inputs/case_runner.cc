#include "validate/inputs/case_runner.h"

#include <algorithm>

#include "ir/copy.h"
#include "validate/inputs/cost.h"
#include "validate/inputs/size_fitting.h"

namespace onnxvet::validate {
namespace {

using runtime::Failure;
using Scale = Recipe::Scale;
using Ties = Recipe::Ties;

// About a second on two cores.
constexpr Cost kAffordable{.operations = 4e10, .largest_tensor_bytes = 128 << 20};
constexpr double kLargestPossibleTensorBytes = 1 << 30;
constexpr int kMostHalvings = 3;
// No model is costly for dynamic axes as short as this.
constexpr int64_t kShortAxis = 16;

bool depends_on_inputs(const Failure& failure) {
  return failure.kind == Failure::Kind::Failed || failure.kind == Failure::Kind::Crashed;
}

bool has_long_dynamic_axis(const ir::Model& model, const Shapes& sizes) {
  for (const ir::Value* input : model.graph->required_inputs()) {
    const ir::Ints& dims = sizes.at(input->name);
    for (size_t i = 0; i < dims.size(); ++i) {
      const bool is_fixed = input->declared && input->declared->shape && (*input->declared->shape)[i].is_fixed();
      if (!is_fixed && dims[i] > kShortAxis) return true;
    }
  }
  return false;
}

}  // namespace

void CaseRunner::start_case(std::set<Shapes> not_again) {
  ++case_number_;
  tried_ = std::move(not_again);
  refusal_.reset();
  hopeless_ = false;
}

// Inference costs as much as a small run, so fitting waits until a guess has failed.
Shapes CaseRunner::sizes_for(const Recipe& recipe, const Given& given) {
  Shapes sizes = plan_.sizer().propose(recipe, given.shapes);
  if (!recipe.fitted) return sizes;
  if (!demands_) demands_ = ir::find_size_requirements(ir::copy_model(plan_.model()));
  return fit_sizes(*demands_, std::move(sizes), given.shapes);
}

// Sizes that halving does not change were asked for, or demanded by the model. Those are run unless they are absurd.
std::optional<Shapes> CaseRunner::affordable_sizes(Recipe& recipe, const Given& given) {
  Shapes sizes = sizes_for(recipe, given);
  for (recipe.halvings = 0; !tried_.contains(sizes);) {
    Recipe halved = recipe;
    ++halved.halvings;
    const bool is_users_choice = given.from_user && sizes == sizes_for(halved, given);
    if (is_users_choice || !has_long_dynamic_axis(plan_.model(), sizes)) return sizes;
    const Cost cost = predict_cost(plan_.model(), sizes);
    if (cost.operations <= budget_ * kAffordable.operations &&
        cost.largest_tensor_bytes <= kAffordable.largest_tensor_bytes)
      return sizes;
    Shapes smaller = sizes_for(halved, given);
    if (!is_thrifty_ || smaller == sizes || recipe.halvings == kMostHalvings) {
      return cost.largest_tensor_bytes <= kLargestPossibleTensorBytes || attempts_ == 0 ? std::optional(sizes)
                                                                                        : std::nullopt;
    }
    recipe = halved;
    sizes = std::move(smaller);
  }
  return std::nullopt;
}

std::optional<AcceptedCase> CaseRunner::attempt(Recipe recipe, Style style, const Given& given) {
  recipe.halvings = 0;
  const std::optional<Shapes> sizes = hopeless_ ? std::nullopt : affordable_sizes(recipe, given);
  if (!sizes) return std::nullopt;
  tried_.insert(*sizes);
  if (style >= Style::Plain || !plan_.has_styled_inputs(given)) return run(*sizes, recipe, style, given);
  // Wide integers may be what the model refuses, and then its refusal tells less than that of plain ones.
  const bool was_refused = refusal_.has_value();
  if (std::optional<AcceptedCase> accepted = run(*sizes, recipe, style, given); accepted || hopeless_) return accepted;
  if (!was_refused) refusal_.reset();
  return run(*sizes, recipe, Style::Plain, given);
}

std::optional<AcceptedCase> CaseRunner::try_scales(const Recipe& first, Style style, const Given& given) {
  for (const Scale scale : {first.scale, Scale::Odd, Scale::Round, Scale::Usual, Scale::Long, Scale::Longer,
                            Scale::Tiny, Scale::One, Scale::Large}) {
    for (const Ties ties : {first.ties, Ties::ByName, Ties::AsBatch, Ties::ByRole, Ties::SingleStep}) {
      for (const bool fitted : {first.fitted, true}) {
        const Recipe recipe{scale, ties, first.batch, first.variant, fitted, first.empty_past};
        if (std::optional<AcceptedCase> accepted = attempt(recipe, style, given); accepted || hopeless_)
          return accepted;
      }
    }
  }
  return std::nullopt;
}

std::optional<AcceptedCase> CaseRunner::any_recipe(const Recipe& first, Style style, const Given& given) {
  const std::set<Shapes> not_again = tried_;
  std::optional<AcceptedCase> accepted = try_scales(first, style, given);
  if (accepted || hopeless_) return accepted;
  // The model may need the large sizes that were halved.
  is_thrifty_ = false;
  accepted = try_scales(first, style, given);
  is_thrifty_ = true;
  if (accepted || hopeless_) return accepted;
  tried_ = not_again;
  return try_scales(first, Style::Positive, given);
}

std::optional<AcceptedCase> CaseRunner::run(const Shapes& sizes, const Recipe& recipe, Style style,
                                            const Given& given) {
  ++attempts_;
  TestCase inputs;
  try {
    inputs = plan_.fill(sizes, style, given, case_number_);
    runtime::RunResult result = run_(inputs.feeds);
    return AcceptedCase{std::move(inputs), std::move(result), recipe, style, given};
  } catch (const runtime::BackendError& error) {
    hopeless_ = !depends_on_inputs(error.failure);
    if (!refusal_) refusal_ = {std::move(inputs), error.failure};
    return std::nullopt;
  }
}

}  // namespace onnxvet::validate
