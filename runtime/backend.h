#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "ir/model.h"
#include "onnxvet/session_settings.h"

namespace onnxvet::runtime {

// An input or output on the host: a tensor, a sequence of them, or an optional (with one or none).
struct Datum {
  ir::Kind kind = ir::Kind::Tensor;
  std::vector<ir::Tensor> tensors;

  bool operator==(const Datum&) const = default;
};

using Feeds = std::map<std::string, Datum>;

// A model as users hand it to a runtime: the path of its file, or an encoded ModelProto.
using SavedModel = std::variant<std::string, Bytes>;

struct Failure {
  enum class Kind : uint8_t {
    Unavailable,  // no GPU, driver or library
    Unsupported,  // the backend lacks the operator or type: no fault of the model
    Refused,      // at load
    Failed,       // while running
    Probe,        // a call that the target would make failed; execution went on
    Crashed,
    TimedOut,
    OutOfMemory,
  };
  // Whether the GPU's memory is to blame.
  enum class GpuShortage : uint8_t {
    None,      // also where the host's memory ran out
    Possible,  // a library gave a vague status, which a full GPU causes too
    Certain,
    Measured,  // and the message gives the sizes
  };
  Kind kind = Kind::Failed;
  std::string message;
  // As far as known:
  std::string node = {};  // its name, or "Op:first output" if it has none
  std::string op = {};
  std::string call = {};    // "cudnnAddTensor"
  std::string status = {};  // "CUDNN_STATUS_BAD_PARAM"
  std::string shapes = {};
  std::string signal = {};  // of a crash: "Segmentation fault"
  GpuShortage gpu_shortage = GpuShortage::None;
  bool spoils_gpu = false;        // after a fault in a kernel, every later call in that CUDA context fails too
  int64_t newest_ir_version = 0;  // that the runtime reads, if it refused the model for a newer one
};

class BackendError : public std::runtime_error {
 public:
  explicit BackendError(Failure what) : std::runtime_error(what.message), failure(std::move(what)) {}
  Failure failure;
};

struct SessionOptions {
  bool probe = false;        // cuda: also make the cuDNN calls of ONNX Runtime's CUDA provider
  bool cpu_fallback = true;  // a node without a GPU kernel runs on the CPU; else it is Unsupported
  bool tf32 = false;
  bool optimize = false;    // ort: with its own graph optimizations on
  bool time_copies = true;  // ort-cuda: if not, `time` keeps the inputs and outputs on the GPU
  // ort: an execution provider to append, by ONNX Runtime's name for it. If that is refused, it is Unavailable.
  std::string provider = {};
  // ort, with `optimize`. They win over `tf32`. With a CUDA graph, each run replays the graph for its shapes.
  SessionSettings settings = {};
};

// What an output should be: integers exactly, and floats by `element_error`.
struct Expectation {
  ir::Tensor values;
  double magnitude = 0;
  double tolerance = 0;
};

// By the output's index.
using Expectations = std::map<size_t, Expectation>;

struct RunResult {
  std::vector<Datum> outputs;             // in the graph's order
  std::vector<Failure> probe_failures;    // all of them, not the first
  std::vector<std::string> nodes_on_cpu;  // that fell back; shape arithmetic on the host does not count
  // The largest error of each output that met its expectation on the device. Such an output holds no tensor.
  std::map<size_t, double> met;
};

struct Timing {
  double median_ms = 0;
  std::vector<std::pair<std::string, double>> node_ms;  // if asked for
};

// Backends and sessions throw BackendError.
class Session {
 public:
  virtual ~Session() = default;
  virtual RunResult run(const Feeds& feeds) = 0;
  // A backend that can compare on its device brings back only the outputs that are not as expected.
  virtual RunResult run_expecting(const Feeds& feeds, const Expectations& /*expectations*/) { return run(feeds); }
  // Steady latency, host inputs to host outputs, after warming up.
  virtual Timing time(const Feeds& feeds, int runs, bool per_node) = 0;
  // The median milliseconds of further runs on the inputs that were timed last, which need not travel again.
  virtual double time_again(int /*runs*/) {
    throw BackendError({Failure::Kind::Unavailable, "only ONNX Runtime keeps the inputs that it timed"});
  }
  // The milliseconds of one run, host inputs to host outputs, with all that new shapes cost.
  virtual double time_first_run(const Feeds& /*feeds*/) {
    throw BackendError({Failure::Kind::Unavailable, "only ONNX Runtime times a first run"});
  }
};

class Backend {
 public:
  virtual ~Backend() = default;
  // "NVIDIA H100, cuDNN 9.19"
  virtual std::string device() = 0;
  // Local functions are allowed. The session keeps what it needs, so `model` may go.
  virtual std::unique_ptr<Session> open(const ir::Model& model, const SessionOptions& options) = 0;
  // Loads just these bytes, where `open` adapts a model to the runtime, and lets the session go.
  virtual void load(const SavedModel& /*model*/) {
    throw BackendError({Failure::Kind::Unavailable, "only ONNX Runtime loads a saved model"});
  }
};

// Exported with C linkage by the plug-in libonnxvet_cuda.so. `fallback` outlives the result, and may be null.
using CreateCudaBackend = Backend*(Backend* fallback);
inline constexpr const char* kCreateCudaBackend = "onnxvet_create_cuda_backend";

}  // namespace onnxvet::runtime
