#include "runtime/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "support/file.h"
#include "support/glob.h"
#include "support/program_output.h"
#include "support/text.h"

namespace onnxvet::runtime {
namespace {

constexpr double kPythonSeconds = 30;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string resolved(const std::string& path) { return real_path(path).value_or(path); }

void add_once(std::vector<std::string>& paths, const std::string& path) {
  std::string real = resolved(path);
  if (std::find(paths.begin(), paths.end(), real) == paths.end()) paths.push_back(std::move(real));
}

// Of the active environment, else the one that a shell would start.
std::optional<std::string> active_python() {
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (!variable(name).empty()) return variable(name) + "/bin/python3";
  }
  for (const std::string& folder : split(variable("PATH"), ':')) {
    if (folder.starts_with('/') && file_exists(folder + "/python3")) return resolved(folder) + "/python3";
  }
  return std::nullopt;
}

// Python is run once to ask.
std::vector<std::string> packages_of_active_python() {
  const std::optional<std::string> python = active_python();
  if (!python) return {};
  static std::mutex mutex;
  static std::map<std::string, std::vector<std::string>> known;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = known.try_emplace(*python);
  std::vector<std::string>& folders = entry->second;
  if (is_new) {
    folders = program_output({*python, "-c", "import sys; print('\\n'.join(sys.path))"}, {}, kPythonSeconds);
    std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  }
  return folders;
}

std::vector<std::string> packages_beside_active_python() {
  const std::optional<std::string> python = active_python();
  if (!python) return {};
  return paths_matching(glob_escaped(folder_of(folder_of(*python))) + "/lib/python3*/site-packages");
}

// Those in ONNXVET_PYTHON_PATH, and the ones that onnxvet is installed among.
std::vector<std::string> packages_known_without_python() {
  std::vector<std::string> folders;
  for (const std::string& folder : split(variable("ONNXVET_PYTHON_PATH"), ':')) {
    if (!folder.empty()) add_once(folders, folder);
  }
  const std::string own = own_folder() + "/";
  for (const std::string_view name : {"/site-packages/", "/dist-packages/"}) {
    const size_t at = own.rfind(name);
    if (at != std::string::npos) add_once(folders, own.substr(0, at + name.size() - 1));
  }
  return folders;
}

std::optional<std::string> find_nearby(const char* name, std::initializer_list<const char*> places) {
  const std::string own = own_folder();
  for (const char* place : places) {
    const std::string path = text("{}/{}/{}", own, place, name);
    if (file_exists(path)) return resolved(path);
  }
  return std::nullopt;
}

std::optional<std::string> ort_library_in(const std::string& folder) {
  const std::vector<std::string> found = paths_matching(glob_escaped(folder) + "/libonnxruntime.so*");
  return found.empty() ? std::nullopt : std::optional(found.back());
}

std::optional<std::string> ort_library_among(const std::vector<std::string>& package_folders) {
  for (const std::string& packages : package_folders) {
    if (auto library = ort_library_in(resolved(packages) + "/onnxruntime/capi")) return library;
  }
  return std::nullopt;
}

}  // namespace

std::string own_folder() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool in_library = object && *object->l_name != '\0';
  return folder_of(resolved(in_library ? object->l_name : "/proc/self/exe"));
}

std::vector<std::string> python_package_folders() {
  std::vector<std::string> folders = packages_known_without_python();
  for (const std::string& folder : packages_of_active_python()) add_once(folders, folder);
  return folders;
}

std::string find_ort_library(const std::string& chosen, PackageSearch search) {
  const std::string named = chosen.empty() ? variable("ONNXVET_ORT_LIBRARY") : chosen;
  if (!named.empty()) return ort_library_in(named).value_or(resolved(named));
  if (auto library = ort_library_among(packages_known_without_python())) return *library;
  const auto packages = search == PackageSearch::AskPython ? packages_of_active_python : packages_beside_active_python;
  if (auto library = ort_library_among(packages())) return *library;
  const std::string own = own_folder();
  for (const std::string& folder : {own + "/../lib", own + "/lib", own, std::string(ONNXVET_ORT_FOLDER)}) {
    if (auto library = ort_library_in(folder)) return resolved(*library);
  }
  return "libonnxruntime.so.1";
}

std::optional<std::string> find_worker() {
  if (std::string named = variable("ONNXVET_WORKER"); !named.empty()) return named;
  return find_nearby("onnxvet-worker", {".", "../bin", "bin"});
}

std::optional<std::string> find_cuda_plugin() { return find_nearby("libonnxvet_cuda.so", {"../lib", ".", "lib"}); }

std::vector<std::string> nvidia_package_folders() {
  std::vector<std::string> folders;
  for (const std::string& packages : python_package_folders()) {
    for (const std::string& folder : paths_matching(glob_escaped(packages) + "/nvidia/*/lib"))
      add_once(folders, folder);
  }
  return folders;
}

std::string gpu_library_path() {
  std::vector<std::string> folders = nvidia_package_folders();
  if (std::string own = variable("LD_LIBRARY_PATH"); !own.empty()) folders.insert(folders.begin(), std::move(own));
  return join(folders, ":");
}

}  // namespace onnxvet::runtime
