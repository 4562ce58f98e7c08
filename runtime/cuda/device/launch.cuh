#pragma once

#include <cstdint>

#include "runtime/cuda/device/device.h"

// A kernel is a functor that runs on either side, so the same code does shape arithmetic on the host.
#define ONNXVET_ANYWHERE __host__ __device__

namespace onnxvet::cuda {

inline ONNXVET_ANYWHERE void report(const Fault& fault) { *fault.flag = fault.step; }

// The threads that share a row: a block, or a single thread.
struct Team {
  int lane = 0;
  int size = 1;

  ONNXVET_ANYWHERE void sync() const {
#ifdef __CUDA_ARCH__
    if (size > 1) __syncthreads();
#endif
  }

  // Every lane must call it, and gets the same result.
  template <class T, class Combine>
  ONNXVET_ANYWHERE T reduce(T value, Combine combine) const {
#ifdef __CUDA_ARCH__
    if (size == 1) return value;
    for (int distance = 16; distance > 0; distance /= 2) value = combine(value, __shfl_down_sync(~0U, value, distance));
    if (size == 32) return __shfl_sync(~0U, value, 0);
    __shared__ T of_warp[32];
    __syncthreads();
    if (lane % 32 == 0) of_warp[lane / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < size / 32; ++warp) value = combine(value, of_warp[warp]);
#endif
    return value;
  }

  template <class T>
  ONNXVET_ANYWHERE T sum(T value) const {
    return reduce(value, [](T a, T b) { return a + b; });
  }
};

namespace launch {

constexpr int kThreads = 256;
constexpr int kMaxTeam = 512;

// Grids are capped and stride over the rest, so no size is too large.
inline unsigned blocks(int64_t wanted) { return static_cast<unsigned>(wanted < 1 << 20 ? wanted : 1 << 20); }

inline int team_size(int64_t length) {
  if (length <= 8) return 1;
  int size = 32;
  while (size < kMaxTeam && size * 2 < length) size *= 2;
  return size;
}

template <class Body>
__global__ void __launch_bounds__(kThreads) each(int64_t count, const __grid_constant__ Body body) {
  const int64_t stride = int64_t{gridDim.x} * kThreads;
#pragma unroll 1
  for (int64_t index = (int64_t{blockIdx.x} * kThreads) + threadIdx.x; index < count; index += stride) body(index);
}

template <class Body>
__global__ void __launch_bounds__(kMaxTeam) each_row(int64_t rows, bool alone, const __grid_constant__ Body body) {
  const Team team = alone ? Team{} : Team{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)};
  const int64_t first = alone ? (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x : blockIdx.x;
  const int64_t stride = int64_t{gridDim.x} * (alone ? blockDim.x : 1);
#pragma unroll 1
  for (int64_t row = first; row < rows; row += stride) body(row, team);
}

}  // namespace launch

// Calls body(index) for each index below `count`, in any order.
template <class Body>
void for_each(Place place, int64_t count, const Body& body) {
  if (count == 0) return;
  if (device::runs_on_host(place)) {
    for (int64_t index = 0; index < count; ++index) body(index);
    return;
  }
  const unsigned grid = launch::blocks((count + launch::kThreads - 1) / launch::kThreads);
  launch::each<<<grid, launch::kThreads, 0, device::stream(place)>>>(count, body);
  device::check_launch();
}

// Calls body(row, team) on every lane of a team that suits rows of this length.
template <class Body>
void for_each_row(Place place, int64_t rows, int64_t length, const Body& body) {
  if (rows == 0) return;
  if (device::runs_on_host(place)) {
    for (int64_t row = 0; row < rows; ++row) body(row, Team{});
    return;
  }
  const int team = launch::team_size(length);
  const bool alone = team == 1;
  const unsigned grid = launch::blocks(alone ? (rows + launch::kThreads - 1) / launch::kThreads : rows);
  launch::each_row<<<grid, alone ? launch::kThreads : team, 0, device::stream(place)>>>(rows, alone, body);
  device::check_launch();
}

}  // namespace onnxvet::cuda
