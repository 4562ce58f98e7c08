#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "onnxvet/options.h"

namespace onnxvet::target {

// A release, without its patch level.
struct Version {
  int major_number = 0;
  int minor_number = 0;
  auto operator<=>(const Version&) const = default;
};
// "1.30"
std::string to_string(Version version);

// Inclusive.
struct Versions {
  static constexpr Version kOpenEnd = {9999, 0};
  Version first = {};
  Version last = kOpenEnd;

  bool contains(Version version) const { return first <= version && version <= last; }
};
// "1.7 to 1.19", "up to 1.7", "from 1.20"; empty for all.
std::string to_string(Versions versions);

// What the constraints were measured on.
inline constexpr Version kMeasuredOrt = {1, 30};
inline constexpr Version kMeasuredCpuOrt = {1, 26};
inline constexpr Version kMeasuredCudnn = {9, 19};

enum class Provider : uint8_t { Cuda, Cpu };

// The software that a model is to run on.
struct Stack {
  Provider provider = Provider::Cuda;
  Version ort = kMeasuredOrt;
  Version cudnn = kMeasuredCudnn;
};

// Target::Onnx is held to the CUDA provider. Throws Error for a version that cannot be read.
Stack stack_for(Target target, const Deployment& deployment);

}  // namespace onnxvet::target
