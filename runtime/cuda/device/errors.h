#pragma once

#include <stdexcept>

namespace onnxvet::cuda {

// The node is valid, but no kernel here runs it.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_invalid(const char* problem);
[[noreturn]] void throw_unsupported(const char* what);

// For what ONNX demands of a node. The executor adds the node and its shapes to the message.
inline void require(bool holds, const char* problem) {
  if (!holds) throw_invalid(problem);
}

// For the limits of a kernel: beyond them, the node runs on the CPU.
inline void support_only(bool holds, const char* otherwise) {
  if (!holds) throw_unsupported(otherwise);
}

}  // namespace onnxvet::cuda
