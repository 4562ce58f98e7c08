#pragma once

#include <string>
#include <vector>

#include "onnxvet/options.h"
#include "onnxvet/report.h"

#pragma GCC visibility push(default)
namespace onnxvet {

struct LibraryFile {
  std::string path;     // empty: none was found
  std::string version;  // empty: it would not load, or would not say
};

// The library that the loader would give to `user`.
struct LibraryChoice {
  std::string name;  // "driver", "ONNX Runtime", "CUDA", "cuDNN", "cuBLAS", "cuBLASLt", "cuRAND", "cuFFT" or "NVRTC"
  std::string user;  // "onnxvet" or "ONNX Runtime"
  LibraryFile loaded;
  std::string built_against;          // as far as the user's files tell; may be just a major version
  std::vector<LibraryFile> shadowed;  // other copies, which lose
};

// One small convolution on one backend.
struct Trial {
  std::string backend;
  Verdict::Status status = Verdict::Status::NotChecked;
  std::string detail;  // the device, or why it failed or was not run
};

struct Diagnosis {
  std::vector<std::string> gpus;
  std::vector<LibraryChoice> libraries;
  std::vector<Trial> trials;
  std::vector<Finding> findings;
};

// Looks at the machine. Reads `ort_library` and `timeout_seconds`. Libraries are loaded only in other processes.
Diagnosis doctor(const RunOptions& options = {});

}  // namespace onnxvet
#pragma GCC visibility pop
