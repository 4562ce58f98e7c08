#include "commands/tune/stopwatch.h"

#include <algorithm>
#include <cmath>

#include "runtime/median.h"
#include "validate/executor.h"

namespace onnxvet::commands::tuning {
namespace {

using runtime::median;

// From the median deviation of normal samples to the standard error of their median, but for the root of their number.
constexpr double kErrorPerDeviation = 1.86;
constexpr double kErrorsOfNoise = 2;
constexpr int kMostRunsInTurn = 201;
constexpr double kSlowFirstRunMs = 200;
constexpr double kFarBehind = 3;
constexpr int kMostRefusedSizes = 20;

// Odd, so that their median is the middle one.
int runs_that_fill(double turn_ms, double run_ms) {
  return static_cast<int>(std::min<double>(turn_ms / run_ms, kMostRunsInTurn)) | 1;
}

// Some settings compile kernels for each size, which takes seconds. One such run says enough.
bool is_hopeless(const std::vector<double>& turns, const std::vector<double>& leaders) {
  return !turns.empty() && turns.front() > std::max(kSlowFirstRunMs, kFarBehind * leaders.front());
}

template <class Work>
void unless_failed(Timed& timed, const Work& work) {
  try {
    if (!timed.failure) work();
  } catch (const runtime::BackendError& error) {
    timed.failure = error.failure;
  }
}

}  // namespace

std::vector<double> medians_of(const Laps& laps) {
  std::vector<double> medians;
  medians.reserve(laps.size());
  for (const std::vector<double>& turns : laps) medians.push_back(median(turns));
  return medians;
}

bool Ratio::wins() const {
  double losses = 1;
  for (const double ratio : by_workload) losses *= std::max(1.0, ratio / (1 + noise));
  return overall * std::pow(losses, 1 / static_cast<double>(by_workload.size())) < 1 - noise;
}

// The two are compared turn by turn, in logarithms. How much those comparisons scatter is the noise.
Ratio ratio_of(const Laps& laps, const Laps& other) {
  Ratio ratio;
  double sum = 0;
  double variance = 0;
  for (size_t workload = 0; workload < laps.size(); ++workload) {
    std::vector<double> logs(std::min(laps[workload].size(), other[workload].size()));
    for (size_t turn = 0; turn < logs.size(); ++turn)
      logs[turn] = std::log(laps[workload][turn] / other[workload][turn]);
    const double middle = median(logs);
    for (double& one : logs) one = std::abs(one - middle);
    variance += std::pow(kErrorPerDeviation * median(logs), 2) / static_cast<double>(logs.size());
    sum += middle;
    ratio.by_workload.push_back(std::exp(middle));
  }
  const auto count = static_cast<double>(laps.size());
  ratio.overall = std::exp(sum / count);
  ratio.noise = std::max(kLeastNoise, -std::expm1(-kErrorsOfNoise * std::sqrt(variance) / count));
  return ratio;
}

void time_steady(std::span<Timed> field, size_t workload, size_t case_index, int turns, double turn_ms) {
  std::vector<int> runs(field.size());
  for (size_t i = 0; i < field.size(); ++i) {
    Timed& timed = field[i];
    unless_failed(timed, [&] {
      timed.session->time(timed.cases[case_index], 1, false);  // the first run after other shapes may be slow
      runs[i] = runs_that_fill(turn_ms, timed.session->time_again(1));
    });
  }
  for (int turn = 0; turn < turns; ++turn) {
    for (size_t i = 0; i < field.size(); ++i)
      unless_failed(field[i], [&] { field[i].laps[workload].push_back(field[i].session->time_again(runs[i])); });
  }
}

int time_first_runs(std::span<Timed> field, size_t workload, const std::function<runtime::Feeds()>& next_feeds,
                    int turns) {
  Timed& first = field.front();
  if (first.failure) return 0;
  for (int refused = 0; turns > 0 && refused < kMostRefusedSizes;) {
    const runtime::Feeds feeds = next_feeds();
    for (Timed& timed : field) {
      if (is_hopeless(timed.laps[workload], first.laps[workload])) continue;
      unless_failed(timed, [&] {
        timed.laps[workload].push_back(timed.session->time_first_run(validate::feeds_in_types_of(*timed.model, feeds)));
      });
      if (first.failure) break;
    }
    if (first.failure) {
      first.failure.reset();
      ++refused;
    } else {
      --turns;
    }
  }
  return turns;
}

}  // namespace onnxvet::commands::tuning
