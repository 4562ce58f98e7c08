#include "runtime/cuda/device/device.h"

#include <cuda_runtime_api.h>

#include <future>
#include <map>
#include <utility>
#include <vector>

#include "runtime/backend.h"
#include "runtime/gpu_failure.h"
#include "support/text.h"

namespace onnxvet::cuda::device {

using runtime::BackendError;
using runtime::Failure;

struct Recording::State {
  cudaGraphExec_t graph = nullptr;
  std::vector<std::shared_ptr<void>> memory;
  std::multimap<size_t, void*> idle;  // blocks whose tensors have died, by size
};

namespace {

constexpr int32_t kNoFault = -1;

struct Context {
  cudaStream_t main = nullptr;
  cudaStream_t setup = nullptr;  // takes constant work while `main` is being recorded
  int32_t* fault_flag = nullptr;
  int32_t step = 0;
  uint64_t varying_downloads = 0;
  size_t bytes_held = 0;
  bool tuning = false;
  std::shared_ptr<Recording::State> recording;
};

Context context;

void check(cudaError_t status, const char* call, Failure::Kind kind = Failure::Kind::Failed) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation) kind = Failure::Kind::OutOfMemory;
  const char* name = cudaGetErrorName(status);
  throw BackendError(runtime::with_gpu_signs(
      {.kind = kind, .message = text("{}: {}", call, cudaGetErrorString(status)), .call = call, .status = name}, name));
}

void create_context() {
  constexpr auto kUnavailable = Failure::Kind::Unavailable;
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw BackendError({.kind = kUnavailable, .message = "no NVIDIA driver is installed"});
  check(cudaSetDevice(0), "cudaSetDevice", kUnavailable);
  check(cudaStreamCreateWithFlags(&context.main, cudaStreamNonBlocking), "cudaStreamCreate", kUnavailable);
  check(cudaStreamCreateWithFlags(&context.setup, cudaStreamNonBlocking), "cudaStreamCreate", kUnavailable);
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, 0), "cudaDeviceGetDefaultMemPool", kUnavailable);
  uint64_t keep_everything = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything), "cudaMemPoolSetAttribute");
  void* flag = nullptr;
  check(cudaHostAlloc(&flag, sizeof(int32_t), cudaHostAllocMapped), "cudaHostAlloc");
  context.fault_flag = static_cast<int32_t*>(flag);
  *context.fault_flag = kNoFault;
}

const std::shared_future<void>& startup() {
  static const std::shared_future<void> started = std::async(std::launch::async, create_context);
  return started;
}

[[noreturn]] void throw_out_of_memory(size_t wanted, size_t free, size_t total) {
  throw BackendError(
      {.kind = Failure::Kind::OutOfMemory,
       .message = text("out of GPU memory: {} more is needed, with {} in use here and {} of {} free", size_text(wanted),
                       size_text(context.bytes_held), size_text(free), size_text(total)),
       .gpu_shortage = Failure::GpuShortage::Measured});
}

std::shared_ptr<void> allocate_in_stream(size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocAsync(&memory, bytes, stream(Place::Constant));
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    size_t free = 0;
    size_t total = 0;
    cudaMemGetInfo(&free, &total);
    throw_out_of_memory(bytes, free, total);
  }
  check(status, "cudaMallocAsync");
  context.bytes_held += bytes;
  return {memory, [bytes](void* block) {
            context.bytes_held -= bytes;
            cudaFreeAsync(block, stream(Place::Constant));
          }};
}

// The graph runs its work in the recorded order, so a block can serve again once its tensor has died.
std::shared_ptr<void> allocate_in_recording(size_t bytes, Place place) {
  const std::shared_ptr<Recording::State> state = context.recording;
  if (place != Place::Varying) return state->memory.emplace_back(allocate_in_stream(bytes));
  void* block = nullptr;
  if (const auto fit = state->idle.lower_bound(bytes); fit != state->idle.end() && fit->first / 4 <= bytes) {
    std::tie(bytes, block) = *fit;
    state->idle.erase(fit);
  } else {
    block = state->memory.emplace_back(allocate_in_stream(bytes)).get();
  }
  return {block, [state, bytes](void* dead) { state->idle.emplace(bytes, dead); }};
}

}  // namespace

void start() { startup(); }

void await() { startup().get(); }

std::string name() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "cudaGetDeviceProperties");
  return properties.name;
}

int generation() {
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0), "cudaDeviceGetAttribute");
  return major;
}

bool runs_on_host(Place place) { return place == Place::Host; }

cudaStream_t stream(Place place) { return context.recording && place != Place::Varying ? context.setup : context.main; }

std::shared_ptr<void> allocate(size_t bytes, Place place) {
  if (bytes == 0) return nullptr;
  return context.recording ? allocate_in_recording(bytes, place) : allocate_in_stream(bytes);
}

void upload(void* to, const void* from, size_t bytes, Place place) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream(place)), "cudaMemcpyAsync");
}

void download(void* to, const void* from, size_t bytes, Place place) {
  if (bytes == 0) return;
  if (place == Place::Varying) ++context.varying_downloads;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream(place)), "cudaMemcpyAsync");
  check(cudaStreamSynchronize(stream(place)), "cudaStreamSynchronize");
}

uint64_t varying_downloads() { return context.varying_downloads; }

void synchronize() { check(cudaStreamSynchronize(context.main), "cudaStreamSynchronize"); }

void check_launch() { check(cudaGetLastError(), "cudaLaunchKernel"); }

void enter_step(int32_t step) { context.step = step; }

Fault fault() { return {.flag = context.fault_flag, .step = context.step}; }

std::optional<int32_t> take_fault() {
  const int32_t step = std::exchange(*context.fault_flag, kNoFault);
  return step == kNoFault ? std::nullopt : std::optional(step);
}

void set_tuning(bool on) { context.tuning = on; }

bool tuning() { return context.tuning; }

bool is_recording() { return context.recording != nullptr; }

Recording::Recording() : state_(std::make_shared<State>()) {
  synchronize();
  check(cudaStreamBeginCapture(context.main, cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  context.recording = state_;
}

Recording::~Recording() {
  if (state_->graph) cudaGraphExecDestroy(state_->graph);
  if (context.recording != state_) return;
  cudaGraph_t abandoned = nullptr;
  if (cudaStreamEndCapture(context.main, &abandoned) == cudaSuccess) cudaGraphDestroy(abandoned);
  cudaStreamSynchronize(context.setup);
  cudaGetLastError();
  context.recording = nullptr;
}

void Recording::finish() {
  context.recording = nullptr;
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(context.main, &graph);
  check(cudaStreamSynchronize(context.setup), "cudaStreamSynchronize");
  check(ended, "cudaStreamEndCapture");
  const cudaError_t instantiated = cudaGraphInstantiate(&state_->graph, graph);
  cudaGraphDestroy(graph);
  check(instantiated, "cudaGraphInstantiate");
}

void Recording::launch() const { check(cudaGraphLaunch(state_->graph, context.main), "cudaGraphLaunch"); }

float Recording::milliseconds() const {
  cudaEvent_t before = nullptr;
  cudaEvent_t after = nullptr;
  launch();
  cudaEventCreate(&before);
  cudaEventCreate(&after);
  cudaEventRecord(before, context.main);
  cudaGraphLaunch(state_->graph, context.main);
  cudaEventRecord(after, context.main);
  cudaEventSynchronize(after);
  float elapsed = 0;
  const cudaError_t status = cudaEventElapsedTime(&elapsed, before, after);
  cudaEventDestroy(before);
  cudaEventDestroy(after);
  check(status, "cudaEventElapsedTime");
  return elapsed;
}

}  // namespace onnxvet::cuda::device
