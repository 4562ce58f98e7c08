#pragma once

#include <random>
#include <set>

#include "validate/inputs/search.h"

namespace onnxvet::commands::tuning {

// Inputs like those of one case, at sizes that it has not given before.
class NewSizes {
 public:
  // Both find the steps in which `run` takes other sizes, or give nothing. `plan` must outlive the result.
  // If `dims` gives any axis a range, only such axes change, and within it while it has sizes left.
  static std::optional<NewSizes> near(const validate::InputPlan& plan, const validate::TestCase& like,
                                      const std::map<std::string, DimRange>& dims, const validate::Run& run);
  // Only the cache changes, which in `like` has this length, and what covers it. It is kept short.
  static std::optional<NewSizes> of_cache(const validate::InputPlan& plan, const validate::TestCase& like,
                                          int64_t length, const validate::Run& run);

  // The run that showed the steps to fit.
  const validate::TestCase& sample() const { return sample_; }
  const runtime::RunResult& sample_result() const { return sample_result_; }
  // Adds its sizes to `seen`, which did not have them.
  validate::TestCase next(std::set<Shapes>& seen);

 private:
  struct Axis {
    std::string input;
    size_t index;
    std::string variable;  // axes of one variable move together
    std::optional<DimRange> range = {};
  };
  NewSizes(const validate::InputPlan& plan, const validate::TestCase& like)
      : plan_(&plan), feeds_(like.feeds), sizes_(like.sizes) {}
  void find_axes(int64_t least_size, bool batch_too);
  void find_axes_with_range(const std::map<std::string, DimRange>& dims);
  void tie_axes();
  bool is_in_range(const Shapes& sizes) const;
  Shapes draw(int64_t failed_draws);
  bool try_steps(int64_t step, const validate::Run& run);
  // `steps_for` gets the size of a variable in steps, and says by how many it changes.
  Shapes moved(const std::function<int64_t(int64_t)>& steps_for) const;
  validate::TestCase fill(Shapes sizes);

  const validate::InputPlan* plan_;
  runtime::Feeds feeds_;
  Shapes sizes_;
  std::vector<Axis> axes_;
  int64_t step_ = 1;
  std::mt19937_64 random_{0};  // NOLINT(cert-msc32-c,cert-msc51-cpp): each search meets the same sizes
  uint64_t case_number_ = 0;
  validate::TestCase sample_;
  runtime::RunResult sample_result_;
};

}  // namespace onnxvet::commands::tuning
