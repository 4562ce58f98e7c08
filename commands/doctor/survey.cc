#include "commands/doctor/survey.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "commands/doctor/loader.h"
#include "runtime/libraries.h"
#include "support/bytes.h"
#include "support/file.h"
#include "support/text.h"

namespace onnxvet::commands {
namespace {

constexpr const char* kOrt = "ONNX Runtime";
constexpr const char* kOnnxvet = "onnxvet";

struct Kind {
  const char* name;
  const char* stem;
  const char* version_function;
  const char* build_info_key = nullptr;  // in the files that ONNX Runtime's wheels carry
};

constexpr Kind kDriverKind = {"driver", "libcuda", kDriverVersionFunction};
constexpr Kind kOrtKind = {kOrt, "libonnxruntime", "OrtGetApiBase"};
constexpr Kind kCudnn = {"cuDNN", "libcudnn", "cudnnGetVersion", "cudnn_version"};
constexpr Kind kCuda = {"CUDA", "libcudart", "cudaRuntimeGetVersion", "cuda_version"};
constexpr Kind kCublas = {"cuBLAS", "libcublas", "cublasGetProperty"};
constexpr Kind kCublasLt = {"cuBLASLt", "libcublasLt", "cublasLtGetProperty"};
constexpr Kind kCurand = {"cuRAND", "libcurand", "curandGetProperty"};
constexpr Kind kCufft = {"cuFFT", "libcufft", "cufftGetProperty"};
constexpr Kind kNvrtc = {"NVRTC", "libnvrtc", "nvrtcVersion"};
constexpr Kind kKindsOfTheProvider[] = {kCuda, kCudnn, kCublas, kCublasLt, kCurand, kCufft, kNvrtc};

// The file for each name that a library asks the loader for; empty if there is none.
using Dependencies = std::map<std::string, std::string>;

bool is_of_kind(const std::string& soname, const Kind& kind) { return soname.starts_with(text("{}.so", kind.stem)); }

const std::string* name_of_kind(const Dependencies& needed, const Kind& kind) {
  const auto found = std::ranges::find_if(needed, [&](const auto& entry) { return is_of_kind(entry.first, kind); });
  return found == needed.end() ? nullptr : &found->first;
}

// "libcudart.so.13" gives "13".
std::string version_in_name(const std::string& soname) {
  const size_t dot = soname.find(".so.");
  return dot == std::string::npos ? "" : soname.substr(dot + 4);
}

// Major and minor: patch releases are interchangeable.
std::pair<long, long> release(const std::string& version) {
  char* end = nullptr;
  const long major = std::strtol(version.c_str(), &end, 10);
  return {major, *end == '.' ? std::strtol(end + 1, nullptr, 10) : 0};
}

// The value of `key = '8.1.0'` in the Python files beside an ONNX Runtime from pip.
std::string recorded_version(const std::string& folder, const char* key) {
  for (const char* name : {"/build_and_package_info.py", "/version_info.py"}) {
    if (key == nullptr || !is_regular_file(folder + name)) continue;
    for (const std::string& line : split(Bytes::map_file(folder + name).view(), '\n')) {
      const size_t start = line.find_first_of("0123456789");
      if (!line.starts_with(key) || start == std::string::npos) continue;
      return line.substr(start, line.find_first_not_of("0123456789.", start) - start);
    }
  }
  return "";
}

class Survey {
 public:
  explicit Survey(const RunOptions& options)
      : loader_(options.timeout_seconds), ort_(runtime::find_ort_library(options.ort_library)) {}

  Diagnosis run() && {
    result_.gpus = loader_.gpus();
    add(kDriverKind, kOnnxvet, loader_.open(kDriver, kDriverVersionFunction));
    add_onnxruntime();
    add_plugin_libraries();
    for (const LibraryChoice& library : result_.libraries) judge(library);
    return std::move(result_);
  }

 private:
  LibraryChoice& add(const Kind& kind, const char* user, const LibraryFile& loaded) {
    LibraryChoice library{kind.name, user, loaded};
    for (const std::string& path : loader_.copies(kind.stem)) {
      if (path != loaded.path) library.shadowed.push_back(loader_.open_alone(path, kind.version_function));
    }
    return result_.libraries.emplace_back(std::move(library));
  }

  void add_onnxruntime() {
    const std::string path = add(kOrtKind, kOnnxvet, loader_.open(ort_, kOrtKind.version_function)).loaded.path;
    if (path.empty()) return;
    // Before 1.8 the CUDA provider was part of the main library.
    const std::string provider = folder_of(path) + "/libonnxruntime_providers_cuda.so";
    add_dependencies(file_exists(provider) ? provider : path);
  }

  // The plug-in holds its CUDA runtime, and opens the other two by the major versions that it was built against.
  void add_plugin_libraries() {
    const std::optional<std::string> plugin = runtime::find_cuda_plugin();
    const std::vector<std::string> built =
        split(plugin ? loader_.open(*plugin, "onnxvet_built_with").version : "", ' ');
    if (built.size() != 3) return;
    result_.libraries.push_back({kCuda.name, kOnnxvet, {*plugin, built[0]}, built[0]});
    for (const auto& [kind, version] : {std::pair(kCudnn, built[1]), std::pair(kCublas, built[2])}) {
      const std::string name = text("{}.so.{}", kind.stem, release(version).first);
      add(kind, kOnnxvet, loader_.open(name, kind.version_function)).built_against = version;
    }
  }

  void add_dependencies(const std::string& file) {
    Dependencies needed = loader_.dependencies(file);
    add_opened_at_run_time(needed);
    const Dependencies linked = loader_.linked_dependencies(file);
    for (const Kind& kind : kKindsOfTheProvider) {
      const std::string* name = name_of_kind(needed, kind);
      if (!name) continue;
      const std::string& path = needed.at(*name);
      LibraryChoice& library =
          add(kind, kOrt, path.empty() ? LibraryFile{} : loader_.open(path, kind.version_function));
      library.built_against = recorded_version(folder_of(file), kind.build_info_key);
      if (linked.contains(*name) && linked.at(*name) != path) add_linked_copy(library, kind, linked.at(*name));
      if (library.built_against.empty()) library.built_against = version_in_name(*name);
    }
    report_other_missing(needed);
    report_cudnn_for_another_cuda(needed);
  }

  // A provider that links CUDA and not cuDNN, as 1.32's does, opens these when a node first needs them.
  void add_opened_at_run_time(Dependencies& needed) {
    const std::string* cuda = name_of_kind(needed, kCuda);
    if (!cuda || name_of_kind(needed, kCudnn)) return;
    const long major = release(version_in_name(*cuda)).first;
    for (const auto& [kind, number] : {std::pair(kCudnn, 9L), std::pair(kCufft, major - 1), std::pair(kNvrtc, major)}) {
      if (name_of_kind(needed, kind)) continue;
      const std::string name = text("{}.so.{}", kind.stem, number);
      needed[name] = loader_.open(name, kind.version_function).path;
      if (std::string_view(kind.name) != kCudnn.name) seldom_needed_.insert(kind.name);
    }
  }

  void report_other_missing(const Dependencies& needed) {
    for (const auto& [name, path] : needed) {
      const auto is_it = [&](const Kind& kind) { return is_of_kind(name, kind); };
      if (!path.empty() || std::ranges::any_of(kKindsOfTheProvider, is_it)) continue;
      // Without a driver there is no GPU, which is a fact of the machine and no fault of the installation.
      const bool is_driver = is_it(kDriverKind);
      report("library-missing", !is_driver, text("{} needs {}, and the loader finds none.", kOrt, name),
             is_driver ? "Install NVIDIA's driver. Until then, models run on the CPU provider."
                       : "Install it, or put its folder in LD_LIBRARY_PATH.");
    }
  }

  // cuDNN's builds for each CUDA have one file name, so the loader takes either.
  void report_cudnn_for_another_cuda(const Dependencies& needed) {
    const std::string* cuda = name_of_kind(needed, kCuda);
    const std::string* cudnn = name_of_kind(needed, kCudnn);
    if (!cuda || !cudnn || needed.at(*cudnn).empty()) return;
    const std::string& path = needed.at(*cudnn);
    const long built_for = release(loader_.open(path, "cudnnGetCudartVersion").version).first;
    const long wanted = release(version_in_name(*cuda)).first;
    if (built_for == 0 || built_for == wanted) return;
    report("library-mismatch", false,
           text("{} is for CUDA {}, but the cuDNN in {} is for CUDA {}.", kOrt, wanted, path, built_for),
           text("Install cuDNN for CUDA {0} in its place: with pip, nvidia-cudnn-cu{0}.", wanted));
  }

  // The copy on the search path that was linked into a library is the one that it was built against.
  void add_linked_copy(LibraryChoice& library, const Kind& kind, const std::string& path) {
    const LibraryFile copy = loader_.open_alone(path, kind.version_function);
    std::erase_if(library.shadowed, [&](const LibraryFile& other) { return other.path == path; });
    library.shadowed.insert(library.shadowed.begin(), copy);
    if (library.built_against.empty()) library.built_against = copy.version;
  }

  void report(const char* id, bool is_error, std::string cause, std::string fix) {
    const auto severity = is_error ? Finding::Severity::Error : Finding::Severity::Note;
    const bool known = std::any_of(result_.findings.begin(), result_.findings.end(),
                                   [&](const Finding& finding) { return finding.cause == cause; });
    if (!known)
      result_.findings.push_back({.id = id, .severity = severity, .cause = std::move(cause), .fix = std::move(fix)});
  }

  // The newest copy that could take the place of the one that loads.
  static const LibraryFile* better_copy(const LibraryChoice& library) {
    const long major = release(library.built_against.empty() ? library.loaded.version : library.built_against).first;
    const LibraryFile* best = &library.loaded;
    for (const LibraryFile& copy : library.shadowed) {
      if (release(copy.version).first == major && release(copy.version) > release(best->version)) best = &copy;
    }
    return best == &library.loaded ? nullptr : best;
  }

  void judge(const LibraryChoice& library) {
    if (library.name == kDriverKind.name) return;
    if (library.name == kOrt) {
      if (!library.loaded.version.empty()) return;
      report("library-missing", true, text("ONNX Runtime does not load from {}, so no model can be checked.", ort_),
             "Run `pip install onnxruntime`, or pass --ort-library.");
      return;
    }
    const LibraryFile& loaded = library.loaded;
    const LibraryFile* better = better_copy(library);
    const std::string fix = better != nullptr
                                ? text("Put {} first in LD_LIBRARY_PATH.", folder_of(better->path))
                                : text("Install {} {} or a later minor release.", library.name, library.built_against);
    if (loaded.version.empty()) {
      const std::string why = loaded.path.empty() ? "the loader finds none" : loaded.path + " does not load";
      const bool is_error = library.user == kOrt ? !seldom_needed_.contains(library.name) : !result_.gpus.empty();
      report("library-missing", is_error,
             text("{} needs {} {}, and {}.", library.user, library.name, library.built_against, why), fix);
    } else if (release(loaded.version) < release(library.built_against)) {
      // CUDA promises compatibility within a major version, and our own use of cuDNN is what the trial checks.
      report("library-mismatch", library.user == kOrt && library.name == kCudnn.name,
             text("{} was built against {} {}, but {} loads, from {}.", library.user, library.name,
                  library.built_against, loaded.version, loaded.path),
             fix);
    } else if (better != nullptr) {
      report("library-shadowed", false,
             text("{} {} in {} hides the newer {} in {}.", library.name, loaded.version, loaded.path, better->version,
                  better->path),
             fix);
    }
  }

  Loader loader_;
  std::string ort_;
  std::set<std::string> seldom_needed_;  // the provider loads without these, and most models run
  Diagnosis result_;
};

}  // namespace

Diagnosis survey_environment(const RunOptions& options) { return Survey(options).run(); }

}  // namespace onnxvet::commands
