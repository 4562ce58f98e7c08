#pragma once

#include <map>

#include "runtime/backend.h"
#include "runtime/cuda/engine/call.h"

namespace onnxvet::cuda {

// Runs single nodes on another backend.
class Fallback {
 public:
  Fallback(runtime::Backend& backend, int64_t ir_version) : backend_(backend), ir_version_(ir_version) {}
  void run(const Call& call);

 private:
  runtime::Backend& backend_;
  int64_t ir_version_;
  std::map<const ir::Node*, std::unique_ptr<runtime::Session>> sessions_;
};

}  // namespace onnxvet::cuda
