#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/backend.h"

// Times sessions in turns, so that a busy moment of the machine hits all alike, and tells a gain from noise.
namespace onnxvet::commands::tuning {

// Two timings of one thing differ by this share at least.
inline constexpr double kLeastNoise = 0.01;

// What one session took: milliseconds by workload and turn.
using Laps = std::vector<std::vector<double>>;

// For each workload.
std::vector<double> medians_of(const Laps& laps);

// One session's time over another's.
struct Ratio {
  std::vector<double> by_workload;
  double overall = 1;  // their geometric mean
  double noise = kLeastNoise;

  // What it loses at one workload counts twice: the user named each of them.
  bool wins() const;
  bool loses() const { return overall > 1 + noise; }
};
// Of two that ran in the same turns.
Ratio ratio_of(const Laps& laps, const Laps& other);

// A session on the stopwatch.
struct Timed {
  runtime::Session* session;
  const ir::Model* model;
  std::span<const runtime::Feeds> cases;  // in the types that the model takes
  Laps laps = {};
  std::optional<runtime::Failure> failure = {};  // then its laps mean nothing
};

// Each adds turns to the laps that every session has for `workload`.

// The same inputs again and again. In a turn, each runs for about `turn_ms`.
void time_steady(std::span<Timed> field, size_t workload, size_t case_index, int turns, double turn_ms);
// One run a turn, on inputs of sizes that none has seen. Sizes that the first session refuses are skipped. Returns
// the number of turns for which it took none.
int time_first_runs(std::span<Timed> field, size_t workload, const std::function<runtime::Feeds()>& next_feeds,
                    int turns);

}  // namespace onnxvet::commands::tuning
