#include "runtime/cuda/libraries/convolution.h"

#include <array>
#include <limits>
#include <map>

#include "runtime/cuda/libraries/graph.h"

namespace onnxvet::cuda::cudnn {
namespace {

constexpr std::array<int64_t, 3> kIds = {'x', 'w', 'y'};
constexpr size_t kEnginesToTime = 10;
constexpr int64_t kWorkspaceLimit = int64_t{1} << 30;

// cuDNN has no 1-D convolution, so that gets a second axis of size 1.
Dims lifted(Dims dims, size_t rank_in_1d, int64_t filler) {
  if (dims.size() == rank_in_1d) dims.push_back(filler);
  return dims;
}

Dims strides_of(const Dims& dims, bool channels_last) {
  if (!channels_last) return packed_strides(dims);
  return with_channels_first(packed_strides(joined(joined({dims[0]}, part(dims, 2)), {dims[1]})));
}

Descriptor describe_image(DType dtype, const Dims& dims, int64_t id, bool channels_last) {
  const Dims full = lifted(dims, 3, 1);
  return describe_tensor(dtype, full, strides_of(full, channels_last), id).finalize();
}

Descriptor describe_window(DType dtype, const Window& window) {
  const cudnnDataType_t arithmetic = dtype == DType::Float64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &arithmetic)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Dims{std::max<int64_t>(std::ssize(window.input), 2)})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, lifted(window.pads_begin, 1, 0))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, lifted(window.pads_end, 1, 0))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, lifted(window.dilations, 1, 1))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, lifted(window.strides, 1, 1))
      .finalize();
}

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t x, w, y, window, alpha, beta;
};
constexpr OperationNames kForward = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
constexpr OperationNames kTransposed = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};

Descriptor describe_graph(DType dtype, const Dims& x, const Dims& w, const Convolution& how) {
  const OperationNames& names = how.transposed ? kTransposed : kForward;
  Descriptor operation(names.type);
  operation.set(names.x, describe_image(dtype, x, kIds[0], how.channels_last))
      .set(names.w, describe_image(dtype, w, kIds[1], how.channels_last))
      .set(names.y, describe_image(dtype, convolved_dims(x, w, how), kIds[2], how.channels_last))
      .set(names.window, describe_window(dtype, how.window));
  const auto set_factors = [&](cudnnBackendAttributeType_t type, auto one, auto zero) {
    operation.set(names.alpha, type, &one).set(names.beta, type, &zero).finalize();
  };
  dtype == DType::Float64 ? set_factors(CUDNN_TYPE_DOUBLE, 1.0, 0.0) : set_factors(CUDNN_TYPE_FLOAT, 1.0F, 0.0F);
  return graph_of(operation);
}

enum class Engines : uint8_t {
  Exact,        // whose error is that of a plain sum in float
  TensorCores,  // also those that use tensor cores
  Any,
};

bool is_among(Engines wanted, const Descriptor& configuration) {
  if (wanted == Engines::Any) return true;
  const Descriptor engine = configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  std::vector<cudnnBackendBehaviorNote_t> habits(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  habits.resize(engine.read(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, habits.data(), habits.size()));
  if (std::ranges::count(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0) return false;  // it takes seconds
  std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  notes.resize(engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes.data(), notes.size()));
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) return wanted == Engines::Exact;
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS || note == CUDNN_NUMERICAL_NOTE_FFT ||
           note == CUDNN_NUMERICAL_NOTE_WINOGRAD || note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
  });
}

struct Plan {
  Descriptor descriptor;
  int64_t workspace_bytes = 0;

  void execute(const Tensor& x, const Tensor& w, const Tensor& y) const {
    const std::array<void*, 3> addresses = {x.address(), w.address(), y.address()};
    const std::shared_ptr<void> workspace = device::allocate(workspace_bytes, Place::Varying);
    void* scratch = workspace.get();
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kIds.data(), kIds.size())
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, static_cast<const void*>(addresses.data()), 3)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, static_cast<const void*>(&scratch))
        .finalize();
    CUDNN_CHECKED(cudnnBackendExecute, handle(), descriptor.get(), pack.get());
  }
};

std::optional<Plan> try_plan(const Descriptor& configuration, Engines wanted) {
  try {
    if (!is_among(wanted, configuration)) return std::nullopt;
    Plan plan{Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                  .set_handle(CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
                  .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
                  .finalize()};
    plan.descriptor.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &plan.workspace_bytes, 1);
    if (wanted == Engines::Any || plan.workspace_bytes <= kWorkspaceLimit) return plan;
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the heuristics suggest engines that then decline
  }
  return std::nullopt;
}

std::vector<Plan> make_plans(const Descriptor& graph, Engines wanted, size_t count) {
  std::vector<Plan> plans;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : suggested_engines(graph, mode)) {
      if (auto plan = try_plan(configuration, wanted)) plans.push_back(std::move(*plan));
      if (plans.size() == count) return plans;
    }
  }
  return plans;
}

// Timed inside a CUDA graph, where they will run.
Plan fastest(const std::vector<Plan>& plans, const Tensor& x, const Tensor& w, const Tensor& y) {
  const Plan* best = plans.data();
  float best_time = std::numeric_limits<float>::infinity();
  for (const Plan& plan : plans) {
    try {
      plan.execute(x, w, y);
      device::Recording recording;
      for (int repeat = 0; repeat < 4; ++repeat) plan.execute(x, w, y);
      recording.finish();
      if (const float time = recording.milliseconds(); time < best_time) {
        best = &plan;
        best_time = time;
      }
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): such a plan just loses
    }
  }
  return *best;
}

Engines engines_for(DType dtype, const Convolution& how) {
  return dtype == DType::Float32 && !how.tf32 ? Engines::Exact : Engines::TensorCores;
}

struct Choice {
  std::optional<Plan> plan;
  bool timed = false;
};

Choice& choice_for(DType dtype, const Dims& x, const Dims& w, const Convolution& how) {
  static auto& choices = *new std::map<std::vector<Dims>, Choice>;  // outlives cuDNN's own clean-up at exit
  const Window& window = how.window;
  const Dims flags = {static_cast<int64_t>(dtype), how.groups, how.transposed, how.tf32, how.channels_last};
  std::vector<Dims> key = {x,    w, window.output, window.strides, window.dilations, window.pads_begin, window.pads_end,
                           flags};
  if (const auto known = choices.find(key); known != choices.end()) return known->second;
  Choice choice;
  try {
    const std::vector<Plan> plans = make_plans(describe_graph(dtype, x, w, how), engines_for(dtype, how), 1);
    if (!plans.empty()) choice.plan = plans[0];
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): remembered as having no plan
  }
  return choices.emplace(std::move(key), std::move(choice)).first->second;
}

}  // namespace

std::optional<Tensor> convolve(const Tensor& x, const Tensor& w, const Convolution& how) {
  Choice& choice = choice_for(x.dtype(), x.dims(), w.dims(), how);
  if (!choice.plan) return std::nullopt;
  Tensor y(x.dtype(), convolved_dims(x.dims(), w.dims(), how));
  if (device::tuning() && !device::is_recording() && !choice.timed) {
    const Descriptor graph = describe_graph(x.dtype(), x.dims(), w.dims(), how);
    choice = {.plan = fastest(make_plans(graph, engines_for(x.dtype(), how), kEnginesToTime), x, w, y), .timed = true};
  }
  choice.plan->execute(x, w, y);
  return y;
}

void check_convolution(DType dtype, const Dims& x, const Dims& w, const Convolution& how) {
  if (choice_for(dtype, x, w, how).plan) return;
  if (make_plans(describe_graph(dtype, x, w, how), Engines::Any, 1).empty()) {
    throw Refusal("cudnnBackendFinalize", CUDNN_STATUS_NOT_SUPPORTED);
  }
}

}  // namespace onnxvet::cuda::cudnn
