#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnxvet/options.h"
#include "onnxvet/report.h"
#include "onnxvet/session_settings.h"

#pragma GCC visibility push(default)
namespace onnxvet {

struct TuneOptions {
  // The target is ort-cuda or ort-cpu. Half precision is used only if one of these options allows it, and it wins.
  OptimizeOptions optimize = {.target = Target::OrtCuda};
  std::optional<double> time_limit_seconds = {};  // of the search; the winner is then still validated and written
  bool varying_shapes = false;                    // each call brings sizes that the session has not seen
};

// What the search measured and chose.
struct Tuning {
  // One set of input shapes.
  struct Workload {
    std::string shapes;  // as the verdict shows them
    Shapes sizes;
    bool new_sizes = false;                // each timed run was the first at sizes near these, from host to host
    std::optional<double> before_ms = {};  // of the original in a default session; nothing if that is no right result
    double after_ms = 0;
  };
  // One change to the graph or to the session.
  struct Choice {
    enum class Outcome : uint8_t { Kept, NoGain, Slower, Wrong, Failed, NotTried };
    std::string name;
    Outcome outcome = Outcome::NotTried;
    std::string reason = {};
    // For each workload, without and with this change alone, if it was timed.
    std::vector<double> before_ms = {};
    std::vector<double> after_ms = {};
  };
  // An option of `optimize`, as the command line spells it.
  struct Flag {
    std::string name;
    std::string value;
    auto operator<=>(const Flag&) const = default;
  };

  std::string provider;  // "CUDAExecutionProvider" or "CPUExecutionProvider"
  std::string device;
  std::string settings_path;
  SessionSettings settings;
  std::vector<Workload> workloads;
  std::vector<Choice> choices;  // in the order in which they were settled
  // With these in place of the given options of precision, `optimize` makes the same model.
  std::vector<Flag> flags;
  bool varying_shapes = false;
  bool reached_time_limit = false;
};

struct TuneReport : Report {
  std::optional<Tuning> tuning = {};  // nothing if no search could be made
};

// Searches for the fastest graph and session on this machine's ONNX Runtime, and validates the one in the other.
// Writes the model, and its settings beside it as NAME.session.json. Throws Error on bad input.
TuneReport tune(const ModelSource& model, const std::string& output_path, const TuneOptions& options = {});

}  // namespace onnxvet
#pragma GCC visibility pop
