#pragma once

#include "onnxvet/report.h"
#include "validate/noise/floor.h"
#include "validate/tolerances.h"

namespace onnxvet::validate {

// One output of one run, against the expected one.
class OutputComparison {
 public:
  // The datums must outlive it. `across_backends`: two runtimes made them.
  OutputComparison(const ir::Value& output, const runtime::Datum& expected, const runtime::Datum& actual,
                   const Tolerance& tolerance, bool across_backends);

  // In plain words. Nothing while the output is within its tolerance, or within the noise that it was given.
  const std::optional<std::string>& difference() const { return difference_; }
  // Holds each element to what rounding does to that very element, or to the output at large. So a flipped tie excuses
  // the elements behind it and no others.
  void allow_for(const std::vector<TensorNoise>& noise);
  // Whether more trials could still explain the difference. One far above a smooth noise is final, unless a tie that
  // has not flipped yet makes it.
  bool is_near_noise() const;

  // Takes this run into the output's verdict.
  void add_to(OutputVerdict& verdict) const;
  const std::vector<Errors>& errors() const { return errors_; }
  bool is_too_noisy() const { return too_noisy_; }
  // Rows whose top class is the same, and all rows. Zeros for an output that holds no scores of classes.
  std::pair<int64_t, int64_t> top_classes() const;

 private:
  std::optional<std::string> judge(size_t tensor, const TensorNoise* noise) const;
  void judge_all(const std::vector<TensorNoise>* noise);

  const ir::Value& output_;
  const runtime::Datum& expected_;
  const runtime::Datum& actual_;
  Tolerance tolerance_;
  bool across_backends_;
  std::vector<Errors> errors_;  // by tensor
  std::optional<std::string> difference_;
  std::optional<double> noise_floor_;
  bool too_noisy_ = false;
};

}  // namespace onnxvet::validate
