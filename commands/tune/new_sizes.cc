#include "commands/tune/new_sizes.h"

#include <algorithm>

#include "ir/edit/input_names.h"

namespace onnxvet::commands::tuning {
namespace {

constexpr int64_t kImageStep = 32;
constexpr int64_t kShortCache = 96;
constexpr int64_t kDrawsPerWidening = 8;
constexpr int64_t kMostDrawsInRange = 1024;

}  // namespace

std::optional<NewSizes> NewSizes::near(const validate::InputPlan& plan, const validate::TestCase& like,
                                       const std::map<std::string, DimRange>& dims, const validate::Run& run) {
  NewSizes sizes(plan, like);
  sizes.find_axes_with_range(dims);
  // A size of 0 or 1, such as a single new token, says what kind of call it is.
  if (sizes.axes_.empty()) sizes.find_axes(2, false);
  if (sizes.axes_.empty()) sizes.find_axes(0, true);
  // Images that come in such steps are resized to them, since the network halves them a few times.
  const bool is_stepped_image = std::ranges::all_of(sizes.axes_, [&](const Axis& axis) {
    const ir::Ints& shape = like.sizes.at(axis.input);
    return shape.size() >= 4 && axis.index > 0 && shape[axis.index] % kImageStep == 0;
  });
  for (const bool tied : {false, true}) {
    if (tied) sizes.tie_axes();
    for (const int64_t step : {1, 8, 32, 64}) {
      if ((!is_stepped_image || step >= kImageStep) && sizes.try_steps(step, run)) return sizes;
    }
  }
  return std::nullopt;
}

std::optional<NewSizes> NewSizes::of_cache(const validate::InputPlan& plan, const validate::TestCase& like,
                                           int64_t length, const validate::Run& run) {
  NewSizes sizes(plan, like);
  sizes.find_axes(std::max<int64_t>(length, 2), false);
  sizes.tie_axes();
  sizes.sizes_ = sizes.moved([](int64_t size) { return std::min<int64_t>(0, kShortCache - size); });
  return sizes.try_steps(1, run) ? std::optional(std::move(sizes)) : std::nullopt;
}

void NewSizes::find_axes(int64_t least_size, bool batch_too) {
  for (const ir::Value* input : plan_->model().graph->required_inputs()) {
    if (!input->declared || !input->declared->shape) continue;
    const std::vector<ir::DeclaredDim>& dims = *input->declared->shape;
    for (size_t i = batch_too || dims.size() == 1 ? 0 : 1; i < dims.size(); ++i) {
      if (dims[i].is_fixed() || sizes_.at(input->name)[i] < least_size) continue;
      const bool is_named = !dims[i].name.empty() && dims[i].name != "?";
      axes_.push_back({input->name, i, is_named ? dims[i].name : std::to_string(i)});
    }
  }
}

void NewSizes::find_axes_with_range(const std::map<std::string, DimRange>& dims) {
  const auto ranges = ir::by_axis(*plan_->model().graph, dims);
  find_axes(0, true);
  for (Axis& axis : axes_) {
    const auto found = ranges.find({axis.input, static_cast<int64_t>(axis.index)});
    if (found != ranges.end() && found->second.least < found->second.largest) axis.range = found->second;
  }
  std::erase_if(axes_, [](const Axis& axis) { return !axis.range; });
}

bool NewSizes::is_in_range(const Shapes& sizes) const {
  return std::ranges::all_of(axes_, [&](const Axis& axis) {
    const int64_t size = sizes.at(axis.input)[axis.index];
    return !axis.range || (axis.range->least <= size && size <= axis.range->largest);
  });
}

void NewSizes::tie_axes() {
  for (Axis& axis : axes_) axis.variable.clear();
}

// Each variable moves by another number of steps, which shows whether they must be equal.
bool NewSizes::try_steps(int64_t step, const validate::Run& run) {
  if (axes_.empty()) return false;
  step_ = step;
  const auto apart = [&](bool downward) {
    int64_t distance = -1;
    return moved([&](int64_t size) {
      distance += 2;
      return downward && size > distance ? -distance : distance;
    });
  };
  const Shapes smaller = apart(true);
  const Shapes larger = apart(false);
  sample_ = fill(!is_in_range(smaller) && is_in_range(larger) ? larger : smaller);
  try {
    sample_result_ = run(sample_.feeds);
    return true;
  } catch (const runtime::BackendError&) {
    return false;
  }
}

// Down to half the size first, since the given one may be the largest that the model takes.
Shapes NewSizes::draw(int64_t failed_draws) {
  return moved([&](int64_t size) {
    return std::uniform_int_distribution<int64_t>(-size / 2, failed_draws / kDrawsPerWidening)(random_);
  });
}

validate::TestCase NewSizes::next(std::set<Shapes>& seen) {
  for (int64_t draws = 0; draws < kMostDrawsInRange; ++draws) {
    Shapes sizes = draw(draws);
    if (is_in_range(sizes) && seen.insert(sizes).second) return fill(std::move(sizes));
  }
  // A size that was seen would not time a first run.
  for (int64_t draws = 0;; ++draws) {
    Shapes sizes = draw(draws);
    if (seen.insert(sizes).second) return fill(std::move(sizes));
  }
}

Shapes NewSizes::moved(const std::function<int64_t(int64_t)>& steps_for) const {
  std::map<std::string, int64_t> changes;
  for (const Axis& axis : axes_) {
    const int64_t size = sizes_.at(axis.input)[axis.index];
    int64_t& smallest = changes.try_emplace(axis.variable, size).first->second;
    smallest = std::min(smallest, size);
  }
  for (auto& [variable, change] : changes) change = step_ * steps_for(change / step_);
  Shapes sizes = sizes_;
  for (const Axis& axis : axes_) sizes[axis.input][axis.index] += changes[axis.variable];
  return sizes;
}

// An input whose shape stays keeps its values.
validate::TestCase NewSizes::fill(Shapes sizes) {
  validate::Given given;
  for (const auto& [name, datum] : feeds_) {
    if (!sizes.contains(name) || sizes.at(name) == datum.tensors.front().dims()) given.feeds[name] = datum;
  }
  return plan_->fill(std::move(sizes), validate::Style::Plain, given, ++case_number_);
}

}  // namespace onnxvet::commands::tuning
