#pragma once

#include <cstdint>
#include <string>

namespace onnxvet::target {

// Those of ONNX Runtime whose kernels are known.
enum class Provider : uint8_t { Cpu, Cuda };

// What a deployment makes of one node as it loads a model.
struct Support {
  enum class Kind : uint8_t {
    Kernel,    // its own provider runs it. Also said of what is not known, such as a custom operator
    OnCpu,     // its provider leaves it to the CPU provider
    Expanded,  // no provider takes it, so the nodes that define it take its place
    Missing,   // the model does not load
  };
  Kind kind = Kind::Kernel;
  std::string reason = {};  // for all but Kernel: "it has no kernel for MaxPool in opset 22"
};

// A number in a model's header that is higher than a deployment takes.
struct TooNew {
  enum class Kind : uint8_t { IrVersion, Opset };
  Kind kind;
  std::string domain;  // of the opset
  int64_t found;
  int64_t highest;
};

// The ids under which a model that does not load is reported, and a rewrite refused.
inline constexpr const char* kNoKernel = "no-kernel";
inline constexpr const char* kIrVersionTooNew = "ir-version-too-new";
inline constexpr const char* kOpsetTooNew = "opset-too-new";
// That of a node that is left to the CPU. Repairs ask the gate for it as for a constraint's.
inline constexpr const char* kRunsOnCpu = "runs-on-cpu";

}  // namespace onnxvet::target
