#include "validate/inputs/test_cases.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "ir/copy.h"
#include "ir/edit/edit.h"
#include "ir/io/io.h"
#include "support/error.h"
#include "validate/comparison.h"
#include "validate/inputs/size_fitting.h"
#include "validate/inputs/test_data.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendError;
using runtime::Failure;
using Scale = Recipe::Scale;
using Ties = Recipe::Ties;

constexpr int64_t kMostElements = int64_t{1} << 28;
// Below this size a model costs so little to run that it gets a third case.
constexpr uint64_t kSmallModelBytes = 1 << 20;
constexpr size_t kMostShapesShown = 6;

std::string describe(const std::vector<std::pair<const ir::Value*, Purpose>>& inputs, const Shapes& sizes) {
  std::vector<std::string> parts;
  for (const auto& [input, purpose] : inputs) {
    if (parts.size() == kMostShapesShown) return text("{} and {} more", join(parts, " "), inputs.size() - parts.size());
    parts.push_back(text("{}:{}", input->name, list_text(sizes.at(input->name))));
  }
  return parts.empty() ? "none" : join(parts, " ");
}

// Other sizes or values may get past such a failure.
bool depends_on_inputs(const Failure& failure) {
  return failure.kind == Failure::Kind::Failed || failure.kind == Failure::Kind::Crashed;
}

bool proves_something(const runtime::RunResult& result) {
  return std::any_of(result.outputs.begin(), result.outputs.end(), has_evidence);
}

}  // namespace

class InputPlan::Search {
 public:
  Search(const InputPlan& plan, const Run& run) : plan_(plan), run_(run) {}

  void prefer(Scale scale) { std::swap(scales_.front(), *std::find(scales_.begin(), scales_.end(), scale)); }

  FoundCases with_given(size_t most_cases) && {
    for (const Given& given : plan_.given_) {
      if (found_.cases.size() == most_cases) break;
      start_case();
      if (!any_recipe(given)) found_.refused.push_back(std::move(*first_refusal_));
    }
    return std::move(found_);
  }

  FoundCases generated(size_t most_cases) && {
    const std::optional<Recipe> first = any_recipe({});
    if (!first) found_.refused.push_back(std::move(*first_refusal_));
    if (first && most_cases > 1) add_larger_batch(*first);
    if (first && most_cases > 2 && plan_.is_small_) add_edge_case(*first);
    return std::move(found_);
  }

 private:
  void start_case() {
    tried_.clear();
    first_refusal_.reset();
    hopeless_ = false;
  }

  std::optional<Recipe> any_recipe(const Given& given) {
    for (const Signs signs : {Signs::Mixed, Signs::Positive}) {
      signs_ = signs;
      tried_.clear();
      for (const Scale scale : scales_) {
        for (const Ties ties : {Ties::ByName, Ties::ByRole, Ties::SingleStep}) {
          Recipe recipe{scale, ties};
          if (attempt(recipe, given)) return recipe;
          recipe.fitted = true;
          if (attempt(recipe, given)) return recipe;
        }
      }
    }
    return std::nullopt;
  }

  // Other sizes with a batch of 2; failing that, one of the two.
  void add_larger_batch(const Recipe& first) {
    start_case();
    tried_.insert(found_.cases.front().sizes);
    if (attempt({first.scale, first.ties, 2, 1, first.fitted})) return;
    if (first.scale == Scale::Odd && attempt({Scale::Round, first.ties, 2, 0, first.fitted})) return;
    // Of the refusals, the one that changes only the batch says the most.
    std::optional<RefusedCase> earlier = std::exchange(first_refusal_, std::nullopt);
    if (attempt({first.scale, first.ties, 2, 0, first.fitted})) return;
    if (!first_refusal_) first_refusal_ = std::move(earlier);
    if (first_refusal_ && depends_on_inputs(first_refusal_->failure)) found_.refused.push_back(*first_refusal_);
    attempt({first.scale, first.ties, 1, 1, first.fitted});
  }

  // Axes of size 1 broadcast, and are squeezed. Where there are none to be had, other values are worth a run.
  void add_edge_case(const Recipe& first) {
    start_case();
    if (!attempt({first.scale, Ties::SingleStep, 3, 2, first.fitted})) attempt(first);
  }

  // Inference costs as much as a small run, so it waits until a guess has failed.
  Shapes sizes_for(const Recipe& recipe, const Given& given) {
    Shapes sizes = plan_.sizer_.propose(recipe, given.shapes);
    if (!recipe.fitted) return sizes;
    if (!demands_) demands_ = ir::find_size_requirements(ir::copy_model(plan_.model_));
    return fit_sizes(*demands_, std::move(sizes), given.shapes);
  }

  bool attempt(const Recipe& recipe, const Given& given = {}) {
    if (hopeless_) return false;
    const Shapes sizes = sizes_for(recipe, given);
    if (!tried_.insert(sizes).second) return false;
    std::optional<Outcome> outcome = run(sizes, signs_, given);
    if (!outcome) return false;
    if (signs_ == Signs::Mixed && !proves_something(outcome->second)) {
      // Logarithms and roots want positive numbers.
      std::optional<Outcome> positive = run(sizes, Signs::Positive, given);
      if (positive && proves_something(positive->second)) outcome = std::move(positive);
    }
    found_.cases.push_back(std::move(outcome->first));
    found_.results.push_back(std::move(outcome->second));
    return true;
  }

  using Outcome = std::pair<TestCase, runtime::RunResult>;
  std::optional<Outcome> run(const Shapes& sizes, Signs signs, const Given& given) {
    TestCase inputs;
    try {
      inputs = plan_.fill(sizes, signs, given, found_.cases.size());
      runtime::RunResult result = run_(inputs.feeds);
      return Outcome(std::move(inputs), std::move(result));
    } catch (const BackendError& error) {
      hopeless_ = !depends_on_inputs(error.failure);
      if (!first_refusal_) first_refusal_ = {std::move(inputs), error.failure};
      return std::nullopt;
    }
  }

  const InputPlan& plan_;
  const Run& run_;
  FoundCases found_;
  std::array<Scale, 6> scales_{Scale::Odd, Scale::Round, Scale::Usual, Scale::Tiny, Scale::One, Scale::Large};
  Signs signs_ = Signs::Mixed;
  std::optional<ir::SizeRequirements> demands_;
  std::set<Shapes> tried_;
  std::optional<RefusedCase> first_refusal_;
  bool hopeless_ = false;
};

InputPlan::InputPlan(const ir::Model& model, const RunOptions& options)
    : model_(model), sizer_(model), seed_(options.seed), is_small_(ir::encoded_size(model) < kSmallModelBytes) {
  const ir::Graph& graph = *model.graph;
  for (const ir::Value* input : graph.required_inputs()) inputs_.emplace_back(input, purpose_of(*input));
  for (const auto& [name, range] : options.test_ranges) {
    if (!(range.low <= range.high)) fail("the test range of '{}' is empty: {} to {}", name, range.low, range.high);
    ranges_[ir::find_input(graph, name).name] = range;
  }
  for (runtime::Feeds& feeds : read_test_data(graph, options)) {
    Given& given = given_.emplace_back(Given{{}, std::move(feeds)});
    for (const auto& [name, datum] : given.feeds) given.shapes[name] = datum.tensors.front().dims();
  }
  for (const Shapes& shapes : options.test_shapes) {
    Given& given = given_.emplace_back();
    for (const auto& [name, shape] : shapes) {
      const ir::Value& input = ir::find_input(graph, name);
      require_fitting_shape(input, shape);
      given.shapes[input.name] = shape;
    }
  }
}

FoundCases InputPlan::find(const Run& run, size_t most_cases) const {
  Search search(*this, run);
  return given_.empty() ? std::move(search).generated(most_cases) : std::move(search).with_given(most_cases);
}

FoundCases InputPlan::find_usual(const Run& run) const {
  Search search(*this, run);
  search.prefer(Scale::Usual);
  return given_.empty() ? std::move(search).generated(1) : std::move(search).with_given(1);
}

TestCase InputPlan::guess() const {
  const Given given = given_.empty() ? Given{} : given_.front();
  return fill(sizer_.propose({Scale::Round}, given.shapes), Signs::Mixed, given, 0);
}

TestCase InputPlan::make(const Recipe& recipe) const { return fill(sizer_.propose(recipe), Signs::Mixed, {}, 0); }

TestCase InputPlan::fill(Shapes sizes, Signs signs, const Given& given, uint64_t case_number) const {
  TestCase made{given.feeds, std::move(sizes)};
  made.shapes = describe(inputs_, made.sizes);
  made.from_user = !given.shapes.empty();
  const Draw draw{(seed_ << 16) + case_number, signs, sizer_.sequence_length(made.sizes)};
  for (const auto& [input, purpose] : inputs_) {
    if (!made.feeds.contains(input->name))
      made.feeds[input->name] = generate(*input, purpose, made.sizes[input->name], draw);
  }
  return made;
}

runtime::Datum InputPlan::generate(const ir::Value& input, Purpose purpose, const ir::Ints& dims,
                                   const Draw& draw) const {
  const ir::DType dtype = input.declared ? input.declared->dtype : ir::DType::Undefined;
  if (ir::bits_of(dtype) == 0 && dtype != ir::DType::String) {
    throw BackendError({Failure::Kind::Unsupported, text("no values can be generated for the input '{}'", input.name)});
  }
  if (ir::element_count(dims).value_or(INT64_MAX) > kMostElements) {
    throw BackendError(
        {Failure::Kind::OutOfMemory, text("the input '{}' is too large: {}", input.name, list_text(dims))});
  }
  const auto range = ranges_.find(input.name);
  runtime::Datum datum{input.declared->kind};
  for (Draw member = draw; datum.tensors.size() < (datum.kind == ir::Kind::Sequence ? 3U : 1U); member.seed += 1 << 8) {
    datum.tensors.push_back(range == ranges_.end()
                                ? draw_input(input, purpose, dims, member)
                                : random_tensor(dtype, dims, range->second, member.seed, input.name));
  }
  return datum;
}

}  // namespace onnxvet::validate
