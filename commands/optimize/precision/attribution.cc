// Roundings are independent, so their squared errors at an output add up. A stretch's own error is measured by
// converting it alone. The stretches that remove the most squared error for their cost are chosen until the rest fits.
// Then the costliest of them is halved and both halves are measured, again and again, which closes in on the units at
// fault. A last trial tests the sum. Where errors did not add up, the choice is made again with more to
// spare, or with less.
#include "commands/optimize/precision/attribution.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace onnxvet::commands {
namespace {

constexpr int kMostChoices = 6;
constexpr int kMostLoosenings = 3;
constexpr double kNearEnough = 0.8;
// Errors may cancel on the inputs at hand by luck, so their sum is never let go further above the aim than this.
constexpr double kLargestExcess = 1.5;
// For the Casts at the ends of a stretch.
constexpr double kCostOfEnds = 0.003;
// An infinite load must still be compared and summed.
constexpr double kLargestLoad = 1e4;
// What is kept at less than this is not worth a look at the stretches that were left.
constexpr double kTriflingCost = 0.05;

class Chooser {
 public:
  Chooser(const Attribution& attribution, std::vector<Stretch> stretches)
      : attribution_(attribution), stretches_(std::move(stretches)), trials_left_(attribution.trials) {}

  std::optional<std::vector<Stretch>> choose() && {
    double allowed = attribution_.aim;
    double too_much = kLargestExcess * attribution_.aim;
    for (int choice = 0; choice < kMostChoices && allowed > 0; ++choice) {
      const int trials_to_spare = trials_left_ / 4;
      size_t kept = sort_for(allowed);
      while (trials_left_ - 2 >= trials_to_spare && split_one(kept)) kept = sort_for(allowed);
      const double load = load_of(std::span(stretches_).subspan(kept));
      if (load <= attribution_.aim) return loosen(first(kept), load, allowed, too_much);
      too_much = std::sqrt(squares_from(kept));
      allowed = too_much * std::clamp(attribution_.aim / load, 0.3, 0.85);
    }
    return std::nullopt;
  }

 private:
  std::vector<Stretch> first(size_t count) const {
    return {stretches_.begin(), stretches_.begin() + static_cast<ptrdiff_t>(count)};
  }

  // `best` was chosen for `allowed`, and has this load. While that is well below the aim, less is kept.
  std::vector<Stretch> loosen(std::vector<Stretch> best, double load, double allowed, double too_much) {
    for (int step = 0; step < kMostLoosenings && load < kNearEnough * attribution_.aim; ++step) {
      const double between = std::sqrt(allowed * too_much);
      const size_t kept = sort_for(between);
      const double tried = load_of(std::span(stretches_).subspan(kept));
      (tried <= attribution_.aim ? allowed : too_much) = between;
      if (tried > attribution_.aim) continue;
      best = first(kept);
      load = tried;
    }
    return best;
  }

  static double square_of(const Stretch& stretch) { return std::pow(std::min(stretch.load, kLargestLoad), 2); }

  double cost_of(const Stretch& stretch) const {
    const auto costs = std::span(attribution_.costs).subspan(stretch.begin, stretch.end - stretch.begin);
    return std::accumulate(costs.begin(), costs.end(), kCostOfEnds);
  }

  double squares_from(size_t start) const {
    double sum = 0;
    for (const Stretch& stretch : std::span(stretches_).subspan(start)) sum += square_of(stretch);
    return sum;
  }

  double load_of(std::span<const Stretch> stretches) const {
    std::vector<bool> half(attribution_.costs.size());
    for (const Stretch& stretch : stretches) {
      for (size_t unit = stretch.begin; unit < stretch.end; ++unit) half[unit] = true;
    }
    return attribution_.load_with(half);
  }

  // Puts the stretches to keep first, the costliest in front, and returns how many they are.
  size_t sort_for(double allowed) {
    std::ranges::stable_sort(stretches_, std::greater(),
                             [&](const Stretch& stretch) { return square_of(stretch) / cost_of(stretch); });
    size_t kept = 0;
    while (squares_from(kept) > allowed * allowed) ++kept;
    std::ranges::stable_sort(std::span(stretches_).first(kept), std::greater(),
                             [&](const Stretch& stretch) { return cost_of(stretch); });
    // The last one that was needed may have made others needless.
    for (size_t i = 0; i < kept;) {
      if (squares_from(kept) + square_of(stretches_[i]) > allowed * allowed) {
        ++i;
        continue;
      }
      const auto others = std::span(stretches_).subspan(i, kept-- - i);
      std::ranges::rotate(others, others.begin() + 1);
    }
    return kept;
  }

  // The costliest that is kept; or else the worst of the others, in which a cheaper unit may hide.
  Stretch* next_to_split(size_t kept) {
    Stretch* worst = nullptr;
    double kept_cost = 0;
    for (size_t i = 0; i < stretches_.size(); ++i) {
      Stretch& stretch = stretches_[i];
      if (i < kept) kept_cost += cost_of(stretch);
      if (stretch.end - stretch.begin < 2) continue;
      if (i < kept) return &stretch;
      if (stretch.load > (worst ? worst->load : 0)) worst = &stretch;
    }
    return kept_cost > kTriflingCost ? worst : nullptr;
  }

  bool split_one(size_t kept) {
    Stretch* front = next_to_split(kept);
    if (!front) return false;
    Stretch back{std::midpoint(front->begin, front->end), front->end};
    front->end = back.begin;
    front->load = load_of({front, 1});
    back.load = load_of({&back, 1});
    stretches_.push_back(back);
    trials_left_ -= 2;
    return true;
  }

  const Attribution& attribution_;
  std::vector<Stretch> stretches_;
  int trials_left_;
};

}  // namespace

std::optional<std::vector<Stretch>> choose_float32(const Attribution& attribution, std::vector<Stretch> stretches) {
  return Chooser(attribution, std::move(stretches)).choose();
}

}  // namespace onnxvet::commands
