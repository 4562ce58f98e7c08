#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// Names in a report are the model's own bytes: escape them before showing them.
namespace onnxvet {

struct ModelSummary {
  std::string path;
  uint64_t bytes = 0;
  uint64_t nodes = 0;  // without Constant; subgraphs and function bodies count
  uint64_t parameters = 0;
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;
  std::map<std::string, uint64_t> operators;
  struct Port {
    std::string name;
    std::string type;  // "float[batch,3,224,224]"
  };
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// A few nodes, to be drawn. Equal value names are an edge.
struct SketchValue {
  std::string name;
  std::string type;
  bool constant = false;
};
struct SketchNode {
  std::string op;
  std::string name;
  std::vector<SketchValue> inputs;
  std::vector<SketchValue> outputs;
};
using Sketch = std::vector<SketchNode>;

// How a backend failed.
struct Fault {
  std::string call;
  std::string status;
  std::string shapes;
};

struct RewriteRecord {
  std::string rule;
  std::string key;
  std::vector<std::string> nodes;
  std::optional<double> error;  // of its fragments, where they were run
  Sketch before;
  Sketch after;
};

struct Rejection {
  enum class By : uint8_t { Rule, Constraint, Cost, Execution, User };
  std::string rule;
  std::string key;
  std::vector<std::string> nodes;
  By by = By::Rule;
  std::string constraint;
  std::string reason;
  std::optional<Fault> fault;
  std::optional<double> fused_ms;  // with Fuse::Measured
  std::optional<double> unfused_ms;
  Sketch before;
  Sketch after;
  bool minor = false;  // an explanation from a rule that did not come close
};

struct Finding {
  enum class Severity : uint8_t { Note, Error };
  std::string id;
  Severity severity = Severity::Error;
  std::string node;  // with its path through subgraphs and functions
  std::string op;
  std::string shapes;
  std::string cause;
  std::string fix;
  std::string evidence;
  std::optional<Fault> fault;
  bool repaired = false;
  Sketch sketch;
  std::string short_shapes = {};  // `shapes`, with "~h/32" or "f(h,w)" for a long expression
  bool minor = false;             // a note that holds only for an old release, or for empty or huge inputs
};

// How one output compared, at its worst over the runs.
struct OutputVerdict {
  std::string name;
  double largest_error = 0;  // relative, comparable with `tolerance` and `noise_floor`
  double tolerance = 0;
  double absolute_tolerance = 0;
  std::optional<double> l2_error;             // relative; for floats
  std::optional<double> cosine;               // likewise
  std::optional<double> top_class_agreement;  // the share of rows, for scores of classes
  // How far rounding moves the original's own output. It is measured only where the tolerance is exceeded.
  std::optional<double> noise_floor;
  std::string proves_nothing;  // why, if so: "it is constant"
};

// A part of the model that the verdict does not speak for.
struct Gap {
  std::string node;  // or the name of an output
  std::string what;  // "the then_branch of If 'choose' never ran"
};

struct Verdict {
  enum class Status : uint8_t { Verified, Failed, NotChecked };
  Status status = Status::NotChecked;
  std::string reason;  // why it failed, was not checked, or ran on the CPU only
  std::string backend;
  std::string device;
  bool on_gpu = false;
  std::optional<double> largest_error;  // relative, comparable with `tolerance`
  std::optional<double> tolerance;
  std::vector<std::string> test_shapes;  // one line for each run
  std::vector<std::string> nodes_on_cpu;
  uint64_t fragments_checked = 0;
  std::optional<double> noise_floor;  // the largest among the outputs
  std::vector<OutputVerdict> outputs;
  std::vector<Gap> not_covered;
};

// The result equals the original only on inputs for which this holds.
struct Assumption {
  std::string condition;
  std::vector<std::string> rules;  // of the rewrites that rest on it
  std::vector<std::string> nodes;  // that those rewrites came from
};

// Nodes that stayed in float32 for one reason.
struct KeptInFloat32 {
  std::string reason;  // a stable id: "angle"
  std::string why;
  std::vector<std::string> nodes;
};

// One node of the main graph, on the way from the inputs to the outputs.
struct PrecisionStep {
  std::string node;
  std::string op;
  std::string reason;           // why it stayed in float32; empty if it did not
  std::optional<double> error;  // relative L2, of its result against the float32 model's
};

// What a conversion to half precision came to.
struct Precision {
  std::string type;  // "float16" or "bfloat16"
  double budget = 0;
  std::optional<double> error;  // the largest relative L2 error of an output
  uint64_t half_nodes = 0;
  uint64_t float32_nodes = 0;
  std::optional<double> half_work;  // the share of the float arithmetic that is in half, at the sizes of a test
  uint64_t trials = 0;              // conversions that the search ran
  std::vector<KeptInFloat32> kept;
  // The values of the options of these names that repeat the choice with no run.
  std::vector<std::string> keep_float32;
  std::vector<std::string> keep_io_type;
  std::vector<std::string> float32_ports;  // with half_io: the inputs and outputs that are still float32
  std::vector<PrecisionStep> steps;        // with OptimizeOptions::sketches
};

struct Report {
  std::string command;  // "optimize", "check", "compare" or "reduce"
  std::string target;
  ModelSummary before;
  std::optional<ModelSummary> after;  // the written model; for compare, the second
  std::vector<RewriteRecord> rewrites;
  std::vector<Rejection> rejections;
  std::vector<Rejection> explanations;
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  Verdict verdict;
  bool requirement_met = true;                          // false if the device that was required could not be used
  std::vector<std::pair<std::string, double>> seconds;  // by stage
  std::string ort_version = {};  // the release that the target stood for: the one named, or the default
  std::vector<Assumption> assumptions = {};
  std::optional<Precision> precision = {};
  std::optional<bool> cuda_graph = {};  // for check, with the CUDA provider: whether the model can be captured as one
};

}  // namespace onnxvet
