#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

struct CUstream_st;

namespace onnxvet::cuda {

// Where a tensor is computed. A result lies in the latest place of any of its inputs.
enum class Place : uint8_t {
  Host,      // small, and follows from constants and shapes
  Constant,  // on the GPU, and follows from constants and shapes, so a replay need not compute it again
  Varying,   // on the GPU, and follows from the values that were fed
};

// How a kernel reports an index that is out of range, without stopping the stream.
struct Fault {
  int32_t* flag;
  int32_t step;
};

// The process's one GPU. Failures throw runtime::BackendError.
namespace device {

// Starts CUDA in the background.
void start();
// Waits for `start`. All that follows needs it.
void await();
std::string name();
// The major number of its compute capability: 9 for Hopper.
int generation();

bool runs_on_host(Place place);
CUstream_st* stream(Place place);
// Freed in stream order when the last owner goes.
std::shared_ptr<void> allocate(size_t bytes, Place place);
void upload(void* to, const void* from, size_t bytes, Place place);
// Waits for the stream.
void download(void* to, const void* from, size_t bytes, Place place);
// Counts downloads of varying tensors. A run that makes one cannot be replayed.
uint64_t varying_downloads();
void synchronize();
void check_launch();

// Kernels launched from now on blame this step for a fault.
void enter_step(int32_t step);
Fault fault();
// After synchronizing: a step that faulted since the last call.
std::optional<int32_t> take_fault();

// Whether to spend start-up time on steady speed: on loading cuBLAS, and on timing cuDNN's engines.
void set_tuning(bool on);
bool tuning();

// A CUDA graph of the varying work that is launched between its construction and `finish`. Constant work in that
// time runs at once. The recording owns the memory of both.
class Recording {
 public:
  Recording();
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  void finish();
  void launch() const;
  // The GPU's time for one launch.
  float milliseconds() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

bool is_recording();

}  // namespace device
}  // namespace onnxvet::cuda
