#include "validate/inputs/size_fitting.h"

#include <algorithm>

#include "validate/inputs/sizes.h"

namespace onnxvet::validate {
namespace {

using Relation = ir::Requirement::Relation;

constexpr int kMostChanges = 32;
constexpr int64_t kFarthestStep = 512;
constexpr int kMostCandidates = 8;

class Fitting {
 public:
  Fitting(const ir::SizeRequirements& demands, Shapes shapes, const Shapes& fixed)
      : demands_(demands), shapes_(std::move(shapes)), fixed_(fixed) {}

  Shapes solve() && {
    for (const ir::InputAxis& axis : demands_.axes) {
      int64_t* size = free_size(axis.input, axis.axis);
      const auto [low, high] = ir::bounds(axis.size);
      if (size && low <= high) *size = std::clamp(*size, low, high);
    }
    follow_ties();
    int changes = 0;
    for (const ir::Requirement& requirement : demands_.requirements) {
      if (!holds(requirement) && changes++ < kMostChanges) mend(requirement);
    }
    return std::move(shapes_);
  }

 private:
  int64_t* size_of(const std::string& input, int64_t axis) {
    const auto shape = shapes_.find(input);
    return shape != shapes_.end() && axis < std::ssize(shape->second) ? &shape->second[axis] : nullptr;
  }
  int64_t* free_size(const std::string& input, int64_t axis) {
    return is_settled(fixed_, input, axis) ? nullptr : size_of(input, axis);
  }

  std::optional<int64_t> evaluate(const ir::Dim& dim) {
    return ir::evaluate(dim, [this](const ir::Symbol& symbol) -> std::optional<int64_t> {
      const int64_t* size = symbol.is_input_axis() ? size_of(symbol.origin, symbol.index) : nullptr;
      return size ? std::optional(*size) : std::nullopt;
    });
  }

  void follow_ties() {
    for (const ir::InputAxis& axis : demands_.axes) {
      int64_t* size = free_size(axis.input, axis.axis);
      const std::optional<int64_t> tied = evaluate(axis.size);
      if (size && tied > 0) *size = *tied;
    }
  }

  // Broadcasting from 1 does not count: it would test less than equal sizes do.
  bool holds(const ir::Requirement& requirement) {
    const std::optional<int64_t> left = evaluate(requirement.left);
    const std::optional<int64_t> right = evaluate(requirement.right);
    if (!left || !right) return true;
    return requirement.relation == Relation::AtMost ? *left <= *right : *left == *right;
  }

  ptrdiff_t count_broken() {
    return std::count_if(demands_.requirements.begin(), demands_.requirements.end(),
                         [this](const ir::Requirement& requirement) { return !holds(requirement); });
  }

  // Tries the nearest sizes of each axis in the requirement that meet it, and keeps what breaks the fewest. Larger ones
  // come first: the smallest size that a model takes leaves its inner layers a single element.
  void mend(const ir::Requirement& requirement) {
    const Shapes start = shapes_;
    Shapes best = start;
    ptrdiff_t fewest = count_broken();
    for (const ir::Symbol* symbol : ir::symbols_of(requirement.left - requirement.right)) {
      if (!symbol->is_input_axis() || !free_size(symbol->origin, symbol->index)) continue;
      const int64_t old_size = start.at(symbol->origin)[symbol->index];
      int candidates = 0;
      for (int64_t i = 1; i <= 2 * kFarthestStep && candidates < kMostCandidates; ++i) {
        const int64_t step = i <= kFarthestStep ? i : kFarthestStep - i;
        if (old_size + step < 1) continue;
        *size_of(symbol->origin, symbol->index) = old_size + step;
        follow_ties();
        if (!holds(requirement)) continue;
        ++candidates;
        if (const ptrdiff_t broken = count_broken(); broken < fewest) {
          fewest = broken;
          best = shapes_;
        }
      }
      shapes_ = start;
    }
    shapes_ = std::move(best);
  }

  const ir::SizeRequirements& demands_;
  Shapes shapes_;
  const Shapes& fixed_;
};

}  // namespace

Shapes fit_sizes(const ir::SizeRequirements& demands, Shapes shapes, const Shapes& fixed) {
  return Fitting(demands, std::move(shapes), fixed).solve();
}

}  // namespace onnxvet::validate
