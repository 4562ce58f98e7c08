#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

// The numbers that a mask can hold, and where.
namespace onnxvet::passes::attention {

// A score that gets this much or less has no weight beside one that gets nothing.
inline constexpr double kHidden = -1e4;

// The numbers that some elements can be.
class Numbers {
 public:
  // `is_complete` is false where these are only the extremes and samples.
  explicit Numbers(std::vector<double> possible = {0}, bool is_complete = true);

  const std::vector<double>& possible() const { return possible_; }
  bool is_complete() const { return is_complete_; }
  double lowest() const { return possible_.front(); }
  bool are_all(double number) const { return is_complete_ && lowest() == number && possible_.back() == number; }
  bool are_hidden() const { return is_complete_ && possible_.back() <= kHidden; }

 private:
  std::vector<double> possible_;  // sorted
  bool is_complete_;
};
Numbers operator|(const Numbers& a, const Numbers& b);

// The elements of a mask, by what their key is to their query.
struct Levels {
  enum Case : uint8_t { Real, Padding, Future, FuturePadding };
  std::array<Numbers, 4> by_case;

  static Levels everywhere(const Numbers& numbers) { return {{numbers, numbers, numbers, numbers}}; }
  static Levels by_time(const Numbers& seen, const Numbers& future) { return {{seen, seen, future, future}}; }
  static Levels by_padding(const Numbers& real, const Numbers& padding) { return {{real, padding, real, padding}}; }

  const Numbers& operator[](Case which) const { return by_case[which]; }
  Numbers all() const { return by_case[Real] | by_case[Padding] | by_case[Future] | by_case[FuturePadding]; }
};

using BinaryFunction = std::function<double(double, double)>;
// As float32 computes it. `gives_truth` says that the result is 0 or 1.
Levels combine(const Levels& a, const Levels& b, const BinaryFunction& function, bool gives_truth = false);
Levels choose(const Levels& condition, const Levels& if_true, const Levels& if_false);

}  // namespace onnxvet::passes::attention
