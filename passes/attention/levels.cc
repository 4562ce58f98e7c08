#include "passes/attention/levels.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace onnxvet::passes::attention {
namespace {

constexpr std::ptrdiff_t kKeptAtEachEnd = 4;

double as_float32(double number) {
  return std::abs(number) > std::numeric_limits<float>::max() ? std::copysign(INFINITY, number) : number;
}

}  // namespace

Numbers::Numbers(std::vector<double> possible, bool is_complete)
    : possible_(std::move(possible)), is_complete_(is_complete) {
  if (std::erase_if(possible_, [](double number) { return std::isnan(number); }) > 0 || possible_.empty()) {
    possible_.push_back(-INFINITY);
    is_complete_ = false;
  }
  std::ranges::sort(possible_);
  possible_.erase(std::unique(possible_.begin(), possible_.end()), possible_.end());
  if (std::ssize(possible_) <= 2 * kKeptAtEachEnd) return;
  possible_.erase(possible_.begin() + kKeptAtEachEnd, possible_.end() - kKeptAtEachEnd);
  is_complete_ = false;
}

Numbers operator|(const Numbers& a, const Numbers& b) {
  std::vector<double> both = a.possible();
  both.insert(both.end(), b.possible().begin(), b.possible().end());
  return Numbers(std::move(both), a.is_complete() && b.is_complete());
}

Levels combine(const Levels& a, const Levels& b, const BinaryFunction& function, bool gives_truth) {
  Levels result;
  for (size_t i = 0; i < result.by_case.size(); ++i) {
    std::vector<double> possible;
    for (const double left : a.by_case[i].possible()) {
      for (const double right : b.by_case[i].possible()) possible.push_back(as_float32(function(left, right)));
    }
    const bool is_complete = a.by_case[i].is_complete() && b.by_case[i].is_complete();
    result.by_case[i] = gives_truth && !is_complete ? Numbers({0, 1}) : Numbers(std::move(possible), is_complete);
  }
  return result;
}

Levels choose(const Levels& condition, const Levels& if_true, const Levels& if_false) {
  Levels result;
  for (size_t i = 0; i < result.by_case.size(); ++i) {
    result.by_case[i] = if_true.by_case[i] | if_false.by_case[i];
    if (condition.by_case[i].are_all(1)) result.by_case[i] = if_true.by_case[i];
    if (condition.by_case[i].are_all(0)) result.by_case[i] = if_false.by_case[i];
  }
  return result;
}

}  // namespace onnxvet::passes::attention
