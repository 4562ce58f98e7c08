#include "validate/timing.h"

#include <algorithm>

#include "runtime/median.h"

namespace onnxvet::validate {

std::vector<double> time_in_turns(std::span<const Contender> contenders, int runs) {
  constexpr int kMostTurns = 20;
  const int turns = std::clamp(runs, 1, kMostTurns);
  const int runs_per_turn = std::max(1, (runs + turns - 1) / turns);
  std::vector<std::vector<double>> samples(contenders.size());
  for (int turn = 0; turn < turns; ++turn) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      samples[i].push_back(contenders[i].session->time(contenders[i].feeds, runs_per_turn, false).median_ms);
    }
  }
  std::vector<double> medians;
  medians.reserve(samples.size());
  for (std::vector<double>& milliseconds : samples) medians.push_back(runtime::median(std::move(milliseconds)));
  return medians;
}

}  // namespace onnxvet::validate
