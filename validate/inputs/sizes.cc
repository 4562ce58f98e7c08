#include "validate/inputs/sizes.h"

#include <algorithm>
#include <array>

#include "support/text.h"
#include "validate/inputs/values.h"

namespace onnxvet::validate {
namespace {

using Role = Sizer::Role;
using Scale = Recipe::Scale;

// Sizes repeat after this many variables, so that a model with hundreds of them gets small inputs too.
constexpr int64_t kDistinctSizes = 8;

bool is_past(std::string_view name) { return mentions(name, "past") || mentions(name, "cache"); }

Role role_of(const ir::Value& input, size_t index) {
  const std::vector<ir::DeclaredDim>& dims = *input.declared->shape;
  const std::string& name = dims[index].name;
  const size_t rank = dims.size();
  const bool is_last = index + 1 == rank;
  if (mentions(name, "batch")) return Role::Batch;
  if (mentions(name, "total") || (is_past(name) && mentions(name, "+"))) return Role::Total;
  if (index == 0 && rank > 1 && !mentions(name, "seq")) return Role::Batch;
  if (mentions(input.name, "mask") && is_last && rank > 1 && !mentions(input.name, "encoder")) return Role::Total;
  if (is_past(name) || (is_past(input.name) && !mentions(input.name, "encoder"))) return Role::Past;
  const bool is_image = ir::is_float(input.declared->dtype) || input.declared->dtype == ir::DType::UInt8;
  if (!is_image || rank < 3 || mentions(name, "seq")) return Role::Sequence;
  if (rank == 3)
    return dims[0].is_fixed() && !dims[1].is_fixed() && !dims[2].is_fixed() ? Role::Spatial : Role::Sequence;
  const bool channels_last = dims.back().is_fixed() && *dims.back().size <= 4;
  return index == 1 && !channels_last ? Role::Channel : Role::Spatial;
}

// The sizes at one scale are first, first + step, ... An odd step lets a strided window meet odd and even sizes.
struct Ladder {
  int64_t first;
  int64_t step;
};

Ladder ladder_for(const Sizer::Axis& axis, Scale scale) {
  using Ladders = std::array<Ladder, 8>;
  constexpr Ladders kSequences{{{7, 3}, {32, 16}, {128, 32}, {3000, 1000}, {2, 1}, {1, 0}, {256, 64}, {512, 128}}};
  constexpr Ladders kImages{{{45, 7}, {64, 32}, {224, 32}, {512, 128}, {4, 2}, {1, 0}, {128, 64}, {320, 64}}};
  constexpr Ladders kVolumes{{{17, 3}, {32, 16}, {64, 32}, {128, 32}, {4, 2}, {1, 0}, {48, 16}, {96, 32}}};
  const auto& ladders = axis.role != Role::Spatial ? kSequences : axis.rank < 5 ? kImages : kVolumes;
  return ladders[static_cast<size_t>(scale)];
}

int64_t size_for(const Sizer::Axis& axis, const Recipe& recipe) {
  if (axis.role == Role::Batch || (axis.may_be_batch && recipe.ties == Recipe::Ties::AsBatch)) return recipe.batch;
  if (axis.role == Role::Past && recipe.empty_past) return 0;
  if (axis.role == Role::Channel) return recipe.scale == Scale::One ? 1 : 3;
  if (axis.role == Role::Sequence && recipe.ties == Recipe::Ties::SingleStep) return 1;
  const auto [first, step] = ladder_for(axis, recipe.scale);
  const int64_t rung = recipe.ties == Recipe::Ties::ByRole ? 0 : axis.ordinal % kDistinctSizes;
  return std::max<int64_t>(1, (first + (step * (rung + recipe.variant))) >> recipe.halvings);
}

ir::Ints shape_of_unknown_rank(const Recipe& recipe) {
  const std::array<ir::Ints, 6> shapes{
      {{recipe.batch, 7}, {recipe.batch, 3, 32, 32}, {recipe.batch, 3, 224, 224}, {recipe.batch, 5, 7}, {7}, {}}};
  return shapes[static_cast<size_t>(recipe.scale) % shapes.size()];
}

}  // namespace

bool is_settled(const Shapes& given, const std::string& input, size_t axis) {
  const auto shape = given.find(input);
  return shape != given.end() && axis < shape->second.size() && shape->second[axis] >= 0;
}

Sizer::Sizer(const ir::Model& model) {
  for (const ir::Value* input : model.graph->required_inputs()) {
    if (input->declared && input->declared->shape) {
      add_axes(*input);
    } else {
      unranked_.push_back(input->name);
    }
  }
  const bool has_unnamed_batch =
      std::ranges::any_of(axes_, [](const Axis& axis) { return axis.may_be_batch && axis.role == Role::Batch; });
  for (Axis& axis : axes_) axis.may_be_batch = axis.may_be_batch && has_unnamed_batch;
  // Without a past, a mask is as long as the sequence that it belongs to.
  const bool follows_past = has_past();
  std::map<std::string, Role> roles;
  std::map<std::string, int64_t> ordinals;
  std::array<int64_t, 2> counts{};
  for (Axis& axis : axes_) {
    if (axis.role == Role::Total && !follows_past) axis.role = Role::Sequence;
    if (axis.role == Role::Total) continue;
    axis.role = roles.try_emplace(axis.variable, axis.role).first->second;
    if (axis.role == Role::Batch || axis.role == Role::Channel) continue;
    const auto [ordinal, is_new] = ordinals.try_emplace(axis.variable, 0);
    if (is_new) ordinal->second = counts[axis.role == Role::Spatial]++;
    axis.ordinal = ordinal->second;
  }
}

void Sizer::add_axes(const ir::Value& input) {
  const std::vector<ir::DeclaredDim>& dims = *input.declared->shape;
  ir::Ints& shape = declared_[input.name];
  for (size_t i = 0; i < dims.size(); ++i) {
    shape.push_back(dims[i].is_fixed() ? *dims[i].size : -1);
    if (dims[i].is_fixed()) continue;
    const bool named = !dims[i].name.empty() && dims[i].name != "?";
    axes_.push_back(
        {input.name, i, dims.size(), role_of(input, i), named ? dims[i].name : text("@{}/{}", i, dims.size())});
    // As in a recurrent state of [layers, batch, width].
    const bool is_first_dynamic = axes_.size() == 1 || axes_[axes_.size() - 2].input != input.name;
    axes_.back().may_be_batch = !named && is_first_dynamic && dims.size() > 1;
  }
}

const Sizer::Axis* Sizer::first(Role role) const {
  const auto found = std::find_if(axes_.begin(), axes_.end(), [&](const Axis& axis) { return axis.role == role; });
  return found == axes_.end() ? nullptr : &*found;
}

Shapes Sizer::propose(const Recipe& recipe, const Shapes& given) const {
  Shapes shapes = given;
  for (const auto& [input, declared] : declared_) {
    ir::Ints& shape = shapes.try_emplace(input, declared).first->second;
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = std::max(shape[i], declared[i]);
  }
  for (const std::string& input : unranked_) shapes.try_emplace(input, shape_of_unknown_rank(recipe));
  std::map<std::string, int64_t> variables;
  for (const Axis& axis : axes_) {
    const int64_t size = shapes[axis.input][axis.index];
    if (size >= 0) variables.try_emplace(axis.variable, size);
  }
  for (const Axis& axis : axes_) {
    int64_t& size = shapes[axis.input][axis.index];
    if (size < 0) size = variables.try_emplace(axis.variable, size_for(axis, recipe)).first->second;
  }
  if (recipe.ties != Recipe::Ties::ByRole) cover_past(shapes, given);
  return shapes;
}

void Sizer::cover_past(Shapes& shapes, const Shapes& given) const {
  for (const Axis& axis : axes_) {
    if (axis.role != Role::Total || is_settled(given, axis.input, axis.index)) continue;
    const Axis& past = *first(Role::Past);
    shapes[axis.input][axis.index] = shapes[past.input][past.index] + sequence_length(shapes);
  }
}

int64_t Sizer::past_length(const Shapes& shapes) const {
  const Axis* axis = first(Role::Past);
  return axis ? shapes.at(axis->input)[axis->index] : 0;
}

int64_t Sizer::sequence_length(const Shapes& shapes) const {
  if (const Axis* axis = first(Role::Sequence)) return shapes.at(axis->input)[axis->index];
  for (const auto& [input, shape] : shapes) {
    if (shape.size() > 1) return std::min(shape[1], shape.size() > 2 ? shape[0] : shape[1]);
  }
  return 1;
}

}  // namespace onnxvet::validate
