#include "validate/inputs/test_cases.h"

#include <algorithm>
#include <utility>

#include "ir/edit/input_names.h"
#include "support/error.h"
#include "validate/inputs/test_data.h"
#include "validate/inputs/users_shapes.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendError;
using runtime::Failure;

constexpr int64_t kMostElements = int64_t{1} << 28;
constexpr size_t kMostShapesShown = 6;

// A single number decides much, so it is shown, however many inputs there are.
std::string describe(const std::vector<std::pair<const ir::Value*, Purpose>>& inputs, const TestCase& made) {
  std::vector<std::string> parts;
  size_t shapes = 0;
  for (const auto& [input, purpose] : inputs) {
    const runtime::Datum& datum = made.feeds.at(input->name);
    const ir::Tensor& tensor = datum.tensors.front();
    const bool is_scalar =
        datum.kind == ir::Kind::Tensor && tensor.rank() <= 1 && tensor.count() == 1 && ir::is_numeric(tensor.dtype());
    if (!is_scalar && ++shapes > kMostShapesShown) continue;
    parts.push_back(text("{}:{}", input->name, list_text(made.sizes.at(input->name))));
    if (is_scalar)
      parts.back() += ir::is_float(tensor.dtype()) ? text("={:.4g}", tensor.at(0)) : text("={}", tensor.int_at(0));
  }
  if (shapes > kMostShapesShown) parts.push_back(text("and {} more", shapes - kMostShapesShown));
  return parts.empty() ? "none" : join(parts, " ");
}

}  // namespace

bool settle_alike(const Given& first, const Given& second) {
  return first.shapes == second.shapes &&
         std::ranges::equal(first.ranges, second.ranges, [](const auto& a, const auto& b) {
           return a.first == b.first && a.second.low == b.second.low && a.second.high == b.second.high;
         });
}

InputPlan::InputPlan(const ir::Model& model, const RunOptions& options)
    : model_(model),
      sizer_(model),
      seed_(options.seed),
      right_padded_(std::ranges::count(options.assume, Assume::RightPadded) > 0) {
  const ir::Graph& graph = *model.graph;
  for (const ir::Value* input : graph.required_inputs()) inputs_.emplace_back(input, purpose_of(*input));
  for (const auto& [name, range] : options.test_ranges) {
    if (!(range.low <= range.high)) fail("the test range of '{}' is empty: {} to {}", name, range.low, range.high);
  }
  ranges_ = ir::by_input(graph, options.test_ranges);
  for (runtime::Feeds& feeds : read_test_data(graph, options)) {
    Given& given = given_.emplace_back(Given{.feeds = std::move(feeds), .from_user = true});
    for (const auto& [name, datum] : given.feeds) given.shapes[name] = datum.tensors.front().dims();
  }
  for (Shapes& shapes : users_shapes(graph, options))
    given_.push_back({.shapes = std::move(shapes), .from_user = true});
}

bool InputPlan::has_values(const std::string& input, const Given& given) const {
  return given.feeds.contains(input) || given.ranges.contains(input) || ranges_.contains(input);
}

std::vector<std::string> InputPlan::generated_masks(const Given& given) const {
  std::vector<std::string> names;
  for (const auto& [input, purpose] : inputs_) {
    if (purpose.kind == Purpose::Kind::Mask && !has_values(input->name, given)) names.push_back(input->name);
  }
  return names;
}

bool InputPlan::has_styled_inputs(const Given& given) const {
  return std::ranges::any_of(inputs_, [&](const auto& entry) {
    using Kind = Purpose::Kind;
    const auto& [input, purpose] = entry;
    if (has_values(input->name, given)) return false;
    if (purpose.kind == Kind::Data)
      return input->declared && ir::is_integer(input->declared->dtype) && ir::size_of(input->declared->dtype) > 1;
    return purpose.kind == Kind::Position || purpose.kind == Kind::Count || purpose.kind == Kind::Mask ||
           purpose.kind == Kind::TimeStep;
  });
}

TestCase InputPlan::guess() const {
  const Given given = given_.empty() ? Given{} : given_.front();
  return fill(sizer_.propose({Recipe::Scale::Round}, given.shapes), Style::Plain, given, 0);
}

TestCase InputPlan::fill(Shapes sizes, Style style, const Given& given, uint64_t case_number) const {
  TestCase made{.feeds = given.feeds, .sizes = std::move(sizes), .from_user = given.from_user};
  const auto is_empty = [](const auto& entry) { return ir::element_count(entry.second) == 0; };
  const Draw draw{(seed_ << 16) + case_number,    style,         sizer_.sequence_length(made.sizes),
                  sizer_.past_length(made.sizes), right_padded_, std::ranges::any_of(made.sizes, is_empty)};
  for (const auto& [input, purpose] : inputs_) {
    const std::string& name = input->name;
    if (made.feeds.contains(name)) continue;
    const Range* range = ranges_.contains(name)        ? &ranges_.at(name)
                         : given.ranges.contains(name) ? &given.ranges.at(name)
                                                       : nullptr;
    made.feeds[name] = generate(*input, purpose, made.sizes[name], draw, range);
    if (!ranges_.contains(name)) made.generated.push_back(name);
  }
  made.shapes = describe(inputs_, made);
  return made;
}

runtime::Datum InputPlan::generate(const ir::Value& input, Purpose purpose, const ir::Ints& dims, const Draw& draw,
                                   const Range* range) const {
  const ir::DType dtype = input.declared ? input.declared->dtype : ir::DType::Undefined;
  if (ir::bits_of(dtype) == 0 && dtype != ir::DType::String) {
    throw BackendError({Failure::Kind::Unsupported, text("no values can be generated for the input '{}'", input.name)});
  }
  if (ir::element_count(dims).value_or(INT64_MAX) > kMostElements) {
    throw BackendError(
        {Failure::Kind::OutOfMemory, text("the input '{}' is too large: {}", input.name, list_text(dims))});
  }
  if (draw.right_padded && purpose.kind == Purpose::Kind::Mask && range && range->low < range->high) range = nullptr;
  runtime::Datum datum{input.declared->kind};
  for (Draw member = draw; datum.tensors.size() < (datum.kind == ir::Kind::Sequence ? 3U : 1U); member.seed += 1 << 8) {
    datum.tensors.push_back(range ? random_tensor(dtype, dims, *range, member.seed, input.name)
                                  : draw_input(input, purpose, dims, member));
  }
  return datum;
}

}  // namespace onnxvet::validate
