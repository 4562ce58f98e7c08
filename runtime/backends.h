#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/backend.h"
#include "target/executor_plan.h"

// How to get a backend.
namespace onnxvet::runtime {

using target::BackendKind;

// "ort-cpu", "ort-cuda" or "cuda"
std::string name_of(BackendKind kind);

struct BackendOptions {
  std::string ort_library;                   // empty: see find_ort_library
  double timeout_seconds = 300;              // for each call
  std::vector<std::string> custom_ops = {};  // paths of libraries
};

// A backend in a worker process of its own. Returns at once, while the worker loads its libraries; if that fails,
// every call throws Unavailable. A crash or a timeout is a BackendError, and the next call starts a new worker.
// Threads may share it, and take turns. It must outlive its sessions.
std::unique_ptr<Backend> start_backend(BackendKind kind, const BackendOptions& options = {});

// A backend in this process, which dies with it. Throws BackendError (Unavailable).
std::unique_ptr<Backend> load_backend(BackendKind kind, const std::string& ort_library = {});

// Why a GPU backend cannot work here, as far as a look at the file system tells. Loads nothing.
std::optional<std::string> why_unavailable(BackendKind kind, const std::string& ort_library = {});

}  // namespace onnxvet::runtime
