#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace onnxvet {

enum class Target : uint8_t { Onnx, OrtCuda, OrtCpu };
enum class Fuse : uint8_t { Faster, Measured, Always };
enum class Device : uint8_t { Auto, Cuda, Cpu };
enum class Require : uint8_t { Nothing, Cpu, Gpu };
enum class BackendChoice : uint8_t { Auto, Cuda, OrtCuda, OrtCpu };
// RightPadded: each row of a padding mask holds one or more ones, and then only zeros.
enum class Assume : uint8_t { RightPadded };

// A model file, or an encoded ModelProto in memory.
struct ModelSource {
  std::string path;
  std::optional<std::string> bytes = {};
};

// By input name, or a glob over names. The empty name stands for a model's only input.
using Shapes = std::map<std::string, std::vector<int64_t>>;

struct Array {
  int32_t element_type = 1;  // ONNX's TensorProto.DataType
  std::vector<int64_t> shape;
  std::string bytes;                      // row-major
  std::vector<std::string> strings = {};  // in place of `bytes`, for the type STRING
};

// The sizes that a dynamic axis has in use.
struct DimRange {
  int64_t least = 1;
  int64_t usual = 1;
  int64_t largest = 1;
};

// For OptimizeOptions::opset: the newest that both onnxvet and the deployment's ONNX Runtime know.
inline constexpr int64_t kLatestOpset = -1;

struct Range {
  double low = 0;
  double high = 0;
};

// How models are run and compared.
struct RunOptions {
  Device device = Device::Auto;
  BackendChoice backend = BackendChoice::Auto;
  Require require = Require::Nothing;
  bool cpu_reference = true;  // with a GPU: also run on the CPU, and hold the GPU to it
  std::string ort_library;
  std::vector<Shapes> test_shapes;  // one set for each run
  std::map<std::string, Range> test_ranges;
  std::vector<std::string> test_data;                     // .npz, .npy, NAME=FILE.npy or test_data_set_N folders
  std::vector<std::map<std::string, Array>> test_inputs;  // likewise, from memory
  std::optional<double> tolerance;                        // relative; by default it follows the element type
  std::map<std::string, double> output_tolerances;
  uint64_t seed = 0;
  double timeout_seconds = 300;  // for each call of a backend
  std::function<void(const std::string&)> progress;
  // A difference up to this size is none. By default it is what the kernel behind an output cannot resolve.
  std::optional<double> absolute_tolerance;
  std::vector<Assume> assume;                 // what every input meets: generated ones do, and rewrites may rest on it
  std::map<std::string, DimRange> dims = {};  // by axis name, or a glob over names
  std::vector<std::string> custom_ops = {};   // shared libraries of operators for ONNX Runtime
};

// Where the model is to run.
struct Deployment {
  std::string ort_version;  // empty: the one that is loaded, else the newest known
  std::string cudnn_version;
};

struct OptimizeOptions {
  Target target = Target::Onnx;
  Deployment deployment;
  Fuse fuse = Fuse::Faster;
  std::vector<std::string> only;  // globs over rule names
  std::vector<std::string> enable;
  std::vector<std::string> disable;
  std::vector<std::string> keep_nodes;  // globs over node names
  std::vector<std::string> reject;      // keys of patches, as an earlier report gave them
  std::vector<std::string> explain;     // globs over node names
  std::optional<uint64_t> stop_after;
  std::optional<int64_t> opset;
  std::optional<uint64_t> fold_limit;  // bytes that all folding may add
  Shapes input_shapes;
  std::vector<std::string> inputs;  // cut the model at these values
  std::vector<std::string> outputs;
  bool fp16 = false;
  bool freeze_initializers = false;
  bool trust_dim_names = false;
  bool external_data = false;
  bool validate = true;
  bool constraints = true;
  bool sketches = false;  // record each rewrite's subgraphs, for the HTML report
  RunOptions run;
  // With fp16 or bf16: the relative L2 error that each output may have against the original. By default 0.01.
  std::optional<double> error_budget = {};
  bool bf16 = false;
  bool half_io = false;                            // with fp16 or bf16: inputs and outputs are converted too
  std::vector<std::string> keep_float32 = {};      // the nodes that make these values are not converted
  std::vector<std::string> keep_io_type = {};      // with half_io: nor are these inputs and outputs
  std::map<std::string, int64_t> fixed_dims = {};  // by axis name, or a glob over names
  bool dynamic_batch = false;
};

struct CheckOptions {
  Target target = Target::OrtCuda;
  Deployment deployment;
  std::string repair_path;  // write the repaired model here
  bool sketches = false;
  RunOptions run;
};

}  // namespace onnxvet
