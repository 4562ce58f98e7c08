// Every option, once. The order is that of --help.
#include "commands/settings/peer_passes.h"
#include "commands/settings/values.h"
#include "onnxvet/settings.h"
#include "support/error.h"
#include "target/registry.h"

namespace onnxvet {
namespace {

using namespace settings;
using enum Option::Kind;
using Text = const std::string&;

constexpr unsigned bit(Command command) { return 1U << static_cast<unsigned>(command); }
constexpr unsigned kOptimize = bit(Command::Optimize) | bit(Command::Tune);
constexpr unsigned kCheck = bit(Command::Check);
constexpr unsigned kTargeted = kOptimize | kCheck | bit(Command::Reduce);
constexpr unsigned kReporting = kTargeted | bit(Command::Compare);
constexpr unsigned kRunning = kReporting | bit(Command::Bench);
constexpr unsigned kAll = ~0U;

constexpr const char* kTarget = "Target";
constexpr const char* kRules = "Rules";
constexpr const char* kModel = "Model";
constexpr const char* kRunningGroup = "Validation";
constexpr const char* kTiming = "Timing";
constexpr const char* kOutput = "Output";

void add_globs(std::vector<std::string>& globs, Text list) {
  for (std::string& glob : parse_globs(list)) globs.push_back(std::move(glob));
}

void add_input_shapes(Request& r, Text value) {
  for (auto& [name, shape] : parse_shapes(value)) r.optimize.input_shapes[name] = std::move(shape);
}

// Shapes gather into one run until a name comes again.
void add_test_shapes(Request& r, Text value) {
  std::vector<Shapes>& runs = r.run.test_shapes;
  const std::vector<NamedShape> shapes = parse_shapes(value);
  bool starts_run = runs.empty();
  for (const auto& [name, shape] : shapes) starts_run = starts_run || runs.back().contains(name);
  if (starts_run) runs.emplace_back();
  for (const auto& [name, shape] : shapes) {
    for (const int64_t size : shape) {
      if (size < 0) fail("'{}' has a negative size", value);
    }
    runs.back()[name] = shape;
  }
}

void add_dim(Request& r, Text value) {
  const auto [name, range] = parse_dim(value);
  r.run.dims[name] = range;
}

void add_fixed_dim(Request& r, Text value) {
  const auto [name, range] = parse_dim(value);
  if (range.least != range.largest) fail("'{}' must give one size, as in NAME=4", value);
  r.optimize.fixed_dims[name] = range.usual;
}

void set_opset(Request& r, Text value) {
  r.optimize.opset = value == "latest" ? kLatestOpset : static_cast<int64_t>(parse_count(value));
}

void add_test_range(Request& r, Text value) {
  const auto [name, range] = parse_range(value);
  r.run.test_ranges[name] = range;
}

void add_output_tolerance(Request& r, Text value) {
  const auto [name, tolerance] = parse_named_tolerance(value);
  r.run.output_tolerances[name] = tolerance;
}

void set_runs(Request& r, Text value) {
  constexpr uint64_t kMostRuns = 1000000;
  const uint64_t runs = parse_count(value);
  if (runs == 0 || runs > kMostRuns) fail("'{}' is not from 1 to {}", value, kMostRuns);
  r.bench.runs = static_cast<int>(runs);
}

void add_report(Request& r, Text path) {
  const bool html = path.ends_with(".html") || path.ends_with(".htm");
  if (!html && !path.ends_with(".json")) fail("'{}' must end in .json or .html", path);
  if (html) r.optimize.sketches = r.check.sketches = true;
  r.presentation.reports.push_back(path);
}

// The ending keeps a slip from replacing a model or its weights.
void set_write_config(Request& r, Text path) {
  if (!path.ends_with(".toml")) fail("'{}' must end in .toml", path);
  r.presentation.write_config = path;
}

constexpr Option kOptions[] = {
    {"target", Value, "onnx|ort-cuda|ort-cpu", kTarget, kTargeted,
     "Where the model is to run (optimize: onnx; tune, check and reduce: ort-cuda)",
     [](Request& r, Text v) {
       r.optimize.target = r.check.target = r.tune.optimize.target = Target{parse_choice(v, target::target_names())};
     }},
    {"ort-version", Value, "VERSION", kTarget, kTargeted,
     "The ONNX Runtime of the deployment (default: the one that is loaded)",
     [](Request& r, Text v) { r.deployment.ort_version = parse_version(v); }},
    {"cudnn-version", Value, "VERSION", kTarget, kTargeted, "The cuDNN of the deployment",
     [](Request& r, Text v) { r.deployment.cudnn_version = parse_version(v); }},
    {"fuse", Value, "faster|measured|always", kTarget, kOptimize,
     "Which ONNX Runtime fusions to keep: known to be faster (default), timed here, or all correct ones",
     [](Request& r, Text v) { r.optimize.fuse = Fuse{parse_choice(v, {"faster", "measured", "always"})}; }},
    {"constraints", Switch, "", kTarget, kOptimize, "Hold each rewrite to the target's constraints (default)",
     [](Request& r, Text v) { r.optimize.constraints = parse_switch(v); }},
    {"repair", Value, "OUT", kTarget, kCheck, "Write a model with the hazards repaired",
     [](Request& r, Text v) { r.check.repair_path = v; }},

    {"only", List, "GLOB", kRules, kOptimize, "Use only these rules",
     [](Request& r, Text v) { add_globs(r.optimize.only, v); }},
    {"enable", Set, "GLOB", kRules, kOptimize, "Also use these rules",
     [](Request& r, Text v) { add_globs(r.optimize.enable, v); }},
    {"disable", Set, "GLOB", kRules, kOptimize, "Do not use these rules",
     [](Request& r, Text v) { add_globs(r.optimize.disable, v); }},
    {"skip-optimization", Set, "PASS", kRules, kOptimize,
     "Do not use the rules that stand for a pass of onnxsim or onnxslim",
     [](Request& r, Text v) { add_globs(r.optimize.disable, rules_for_peer_pass(v)); }},
    {"keep-node", Set, "GLOB", kRules, kOptimize, "Leave these nodes as they are",
     [](Request& r, Text v) { r.optimize.keep_nodes.push_back(parse_name(v)); }},
    {"reject", Set, "KEY", kRules, kOptimize, "Refuse one rewrite, by its key in a report",
     [](Request& r, Text v) { r.optimize.reject.push_back(parse_name(v)); }},
    {"explain", List, "NODE", kRules, kOptimize, "Say why each rule that nearly matched at these nodes declined",
     [](Request& r, Text v) { r.optimize.explain.push_back(parse_name(v)); }},
    {"stop-after", Value, "N", kRules, kOptimize, "Keep only the first N rewrites",
     [](Request& r, Text v) { r.optimize.stop_after = parse_count(v); }},
    {"fold-limit", Value, "SIZE", kRules, kOptimize,
     "The most that constant folding may add to the model's size, such as 64KB",
     [](Request& r, Text v) { r.optimize.fold_limit = parse_size(v); }},

    {"input-shape", Set, "NAME:1,3,8,8", kModel, kOptimize, "Fix the shape of an input in the written model",
     add_input_shapes},
    {"fix-dim", Set, "NAME=4", kModel, kOptimize, "Fix the input axes of this name in the written model",
     add_fixed_dim},
    {"dynamic-batch", Switch, "", kModel, kOptimize, "Make a fixed batch dynamic",
     [](Request& r, Text v) { r.optimize.dynamic_batch = parse_switch(v); }},
    {"opset", Value, "N", kModel, kOptimize, "Convert to this opset, or to the `latest` that the target loads",
     set_opset},
    {"inputs", List, "NAME", kModel, kOptimize, "Cut the model so that it starts at these values",
     [](Request& r, Text v) { r.optimize.inputs.push_back(parse_name(v)); }},
    {"outputs", List, "NAME", kModel, kOptimize, "Cut the model so that it ends at these values",
     [](Request& r, Text v) { r.optimize.outputs.push_back(parse_name(v)); }},
    {"fp16", Switch, "", kModel, kOptimize, "Convert to float16 what the error budget allows",
     [](Request& r, Text v) { r.optimize.fp16 = parse_switch(v); }},
    {"bf16", Switch, "", kModel, kOptimize, "Likewise to bfloat16, for a GPU",
     [](Request& r, Text v) { r.optimize.bf16 = parse_switch(v); }},
    {"error-budget", Value, "E", kModel, kOptimize,
     "The relative L2 error that half precision may bring to each output (default: 0.01); alone, it implies --fp16",
     [](Request& r, Text v) { r.optimize.error_budget = parse_error_budget(v); }},
    {"half-io", Switch, "", kModel, kOptimize, "Convert inputs and outputs to half precision too",
     [](Request& r, Text v) { r.optimize.half_io = parse_switch(v); }},
    {"keep-float32", Set, "VALUE", kModel, kOptimize, "Do not convert the node that makes this value",
     [](Request& r, Text v) { r.optimize.keep_float32.push_back(parse_name(v)); }},
    {"keep-io-type", Set, "NAME", kModel, kOptimize, "With --half-io, do not convert this input or output",
     [](Request& r, Text v) { r.optimize.keep_io_type.push_back(parse_name(v)); }},
    {"freeze-initializers", Switch, "", kModel, kOptimize, "Treat initializers that are also inputs as constants",
     [](Request& r, Text v) { r.optimize.freeze_initializers = parse_switch(v); }},
    {"trust-dim-names", Switch, "", kModel, kOptimize, "Take input axes of the same name to be of the same size",
     [](Request& r, Text v) { r.optimize.trust_dim_names = parse_switch(v); }},
    {"external-data", Switch, "", kModel, kOptimize, "Write the weights to a file beside the model",
     [](Request& r, Text v) { r.optimize.external_data = parse_switch(v); }},

    {"validate", Switch, "", kRunningGroup, kOptimize, "Run the original and the result, and compare them (default)",
     [](Request& r, Text v) { r.optimize.validate = parse_switch(v); }},
    {"device", Value, "auto|cuda|cpu", kRunningGroup, kRunning, "Where to run models (auto: the GPU if there is one)",
     [](Request& r, Text v) { r.run.device = Device{parse_choice(v, {"auto", "cuda", "cpu"})}; }},
    {"backend", Value, "auto|cuda|ort-cuda|ort-cpu", kRunningGroup, kRunning, "The runtime that runs models",
     [](Request& r, Text v) {
       r.run.backend = BackendChoice{parse_choice(v, {"auto", "cuda", "ort-cuda", "ort-cpu"})};
     }},
    {"require", Value, "nothing|cpu|gpu", kRunningGroup, kReporting, "Exit with 3 unless the model was checked there",
     [](Request& r, Text v) { r.run.require = Require{parse_choice(v, {"nothing", "cpu", "gpu"})}; }},
    {"cpu-reference", Switch, "", kRunningGroup, kReporting, "With a GPU, hold its values to the CPU's too (default)",
     [](Request& r, Text v) { r.run.cpu_reference = parse_switch(v); }},
    {"ort-library", Value, "FILE", kRunningGroup, kRunning | bit(Command::Doctor), "The libonnxruntime.so to use",
     [](Request& r, Text v) { r.run.ort_library = v; }},
    {"custom-ops", List, "FILE", kRunningGroup, kRunning, "A shared library of operators for ONNX Runtime",
     [](Request& r, Text v) { r.run.custom_ops.push_back(v); }},
    {"dim", Set, "NAME=1:128:2048", kRunningGroup, kRunning,
     "The size of the input axes of this name, or their least, usual and largest size", add_dim},
    {"test-shape", List, "NAME:2,3,8,8", kRunningGroup, kRunning,
     "Run with this input shape; naming an input again starts another run", add_test_shapes},
    {"test-range", Set, "NAME:LOW,HIGH", kRunningGroup, kRunning, "Draw an input's values from this range",
     add_test_range},
    {"assume", Set, "right-padded", kRunningGroup, kRunning,
     "Promise that padding masks have their zeros at the end: only such are tried, and attention may take lengths",
     [](Request& r, Text v) { r.run.assume.push_back(Assume{parse_choice(v, {"right-padded"})}); }},
    {"test-data", List, "PATH", kRunningGroup, kRunning,
     "Run with these inputs: .npz, .npy, NAME=FILE.npy, or test_data_set_N or the folder above it",
     [](Request& r, Text v) { r.run.test_data.push_back(v); }},
    {"tolerance", Value, "RTOL", kRunningGroup, kReporting, "The relative error allowed (default: by element type)",
     [](Request& r, Text v) { r.run.tolerance = parse_tolerance(v); }},
    {"output-tolerance", Set, "NAME:RTOL", kRunningGroup, kReporting, "The relative error allowed in one output",
     add_output_tolerance},
    {"atol", Value, "ATOL", kRunningGroup, kReporting,
     "The absolute difference that is none (default: what an output's last kernel cannot resolve)",
     [](Request& r, Text v) { r.run.absolute_tolerance = parse_tolerance(v); }},
    {"seed", Value, "N", kRunningGroup, kRunning, "The seed of the generated inputs (default: 0)",
     [](Request& r, Text v) { r.run.seed = parse_count(v); }},
    {"timeout", Value, "SECONDS", kRunningGroup, kRunning | bit(Command::Doctor),
     "The time limit of each call of a backend (default: 300)",
     [](Request& r, Text v) { r.run.timeout_seconds = parse_seconds(v); }},

    {"runs", Value, "N", kTiming, bit(Command::Bench), "How many runs to take the median of (default: 30)", set_runs},
    {"tf32", Switch, "", kTiming, bit(Command::Bench), "Let the GPU multiply in TF32, as ONNX Runtime does by default",
     [](Request& r, Text v) { r.bench.tf32 = parse_switch(v); }},
    {"time-limit", Value, "SECONDS", kTiming, bit(Command::Tune), "Stop the search then, and keep the best so far",
     [](Request& r, Text v) { r.tune.time_limit_seconds = parse_seconds(v); }},
    {"varying-shapes", Switch, "", kTiming, bit(Command::Tune), "Tune for input sizes that keep changing",
     [](Request& r, Text v) { r.tune.varying_shapes = parse_switch(v); }},

    {"report", List, "FILE", kOutput, kReporting, "Write the whole report to a .json or .html file", add_report},
    {"write-config", Value, "FILE", kOutput, kOptimize, "Save this run's options and rejections to a .toml config file",
     set_write_config},
    {"json", Switch, "", kOutput, kAll, "Print the result as JSON",
     [](Request& r, Text v) { r.presentation.json = parse_switch(v); }},
    {"quiet", Switch, "", kOutput, kRunning | bit(Command::Doctor),
     "Print no progress, and the report only if the exit status is not 0",
     [](Request& r, Text v) { r.presentation.quiet = parse_switch(v); }},
    {"verbose", Switch, "", kOutput, kRunning, "Print the whole report, however long",
     [](Request& r, Text v) { r.presentation.verbose = parse_switch(v); }},
};

}  // namespace

std::span<const Option> options() { return kOptions; }

}  // namespace onnxvet
