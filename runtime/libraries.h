#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Where the worker and the libraries that it opens are. Nothing here loads one.
namespace onnxvet::runtime {

// The folder of the executable or shared library that holds this code.
std::string own_folder();

// Those in ONNXVET_PYTHON_PATH, the site-packages that onnxvet is installed in, and the active Python environment's.
// That Python is run for it, once.
std::vector<std::string> python_package_folders();

// How the packages of the active Python are found. Looking beside it starts no program, but misses a user's own folder.
enum class PackageSearch : uint8_t { AskPython, BesidePython };

// The first of: `chosen` (a file, or a folder that holds one), ONNXVET_ORT_LIBRARY, Python's `onnxruntime` package,
// the library installed with onnxvet, the one that it was built with, and a bare name for the loader to find.
std::string find_ort_library(const std::string& chosen = {}, PackageSearch search = PackageSearch::AskPython);

// ONNXVET_WORKER, else `onnxvet-worker` in or near our own folder.
std::optional<std::string> find_worker();
std::optional<std::string> find_cuda_plugin();

// Where pip's `nvidia-*` packages keep cuDNN, cuBLAS and the CUDA runtime.
std::vector<std::string> nvidia_package_folders();
// The LD_LIBRARY_PATH that a GPU worker gets: the caller's own, then those folders.
std::string gpu_library_path();

}  // namespace onnxvet::runtime
