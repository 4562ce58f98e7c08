#include "commands/doctor/loader.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/describe_library.h"
#include "runtime/libraries.h"
#include "support/file.h"
#include "support/glob.h"
#include "support/program_output.h"
#include "support/text.h"

namespace onnxvet::commands {
namespace {

constexpr const char* kSystemLoader = "/lib64/ld-linux-x86-64.so.2";

std::vector<std::string> folder_globs(const std::string& search_path) {
  std::vector<std::string> globs;
  for (const std::string& folder : split(search_path, ':')) {
    if (!folder.empty()) globs.push_back(glob_escaped(folder));
  }
  for (const std::string& packages : runtime::python_package_folders()) {
    globs.push_back(glob_escaped(packages) + "/torch/lib");
    globs.push_back(glob_escaped(packages) + "/onnxruntime/capi");
  }
  for (const char* variable : {"CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", "CUDNN_HOME"}) {
    if (const char* prefix = std::getenv(variable)) globs.push_back(glob_escaped(prefix) + "/lib*");
  }
  globs.insert(globs.end(), {"/usr/local/cuda*/lib64", "/usr/local/cuda*/compat", "/usr/local/lib",
                             "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib/wsl/lib"});
  return globs;
}

LibraryFile file_of(const std::vector<std::string>& description) {
  if (description.size() < 2) return {};
  return {real_path(description[0]).value_or(description[0]), description[1]};
}

}  // namespace

Loader::Loader(double timeout_seconds) : timeout_seconds_(timeout_seconds), search_path_(runtime::gpu_library_path()) {}

// As ldd does it. The lines read "\tNAME => PATH (0xADDRESS)" or "\tNAME => not found".
std::map<std::string, std::string> Loader::trace(std::vector<std::string> arguments,
                                                 const std::string& search_path) const {
  constexpr std::string_view kArrow = " => ";
  arguments.insert(arguments.begin(), kSystemLoader);
  std::map<std::string, std::string> files;
  for (const std::string& line : program_output(
           arguments, {{"LD_TRACE_LOADED_OBJECTS", "1"}, {"LD_LIBRARY_PATH", search_path}}, timeout_seconds_)) {
    const size_t arrow = line.find(kArrow);
    if (arrow == std::string::npos || arrow == 0) continue;
    const std::string rest = line.substr(arrow + kArrow.size());
    const size_t address = rest.rfind(" (0x");
    files[line.substr(1, arrow - 1)] =
        address == std::string::npos ? "" : real_path(rest.substr(0, address)).value_or("");
  }
  return files;
}

std::map<std::string, std::string> Loader::dependencies(const std::string& user) const {
  return trace({user}, search_path_);
}

std::map<std::string, std::string> Loader::linked_dependencies(const std::string& user) const {
  std::map<std::string, std::string> files = trace({"--inhibit-cache", user}, "");
  std::erase_if(files, [](const auto& file) {
    return file.second.empty() || file.second.starts_with("/usr/lib") || file.second.starts_with("/lib");
  });
  return files;
}

std::vector<std::string> Loader::copies(const std::string& stem) const {
  std::vector<std::string> paths;
  for (const std::string& folder : folder_globs(search_path_)) {
    for (const std::string& found : paths_matching(text("{}/{}.so*", folder, stem))) {
      const auto path = real_path(found);
      if (path && std::find(paths.begin(), paths.end(), *path) == paths.end()) paths.push_back(*path);
    }
  }
  return paths;
}

const std::vector<std::string>& Loader::describe(const std::string& library, const std::string& function,
                                                 const std::string& search_path) {
  const auto [entry, is_new] = descriptions_.try_emplace(text("{}\n{}\n{}", library, function, search_path));
  const std::optional<std::string> worker = runtime::find_worker();
  if (is_new && worker) {
    entry->second = program_output({*worker, runtime::kDescribeFlag, function, library},
                                   {{"LD_LIBRARY_PATH", search_path}}, timeout_seconds_);
  }
  return entry->second;
}

LibraryFile Loader::open(const std::string& library, const std::string& function) {
  const LibraryFile file = file_of(describe(library, function, search_path_));
  return file.path.empty() && library.starts_with('/') && file_exists(library) ? LibraryFile{library, ""} : file;
}

LibraryFile Loader::open_alone(const std::string& path, const std::string& function) {
  const std::string search_path = folder_of(path) + (search_path_.empty() ? "" : ":") + search_path_;
  return {path, file_of(describe(path, function, search_path)).version};
}

std::vector<std::string> Loader::gpus() {
  const std::vector<std::string>& lines = describe(kDriver, kDriverVersionFunction, search_path_);
  return lines.size() > 2 ? std::vector(lines.begin() + 2, lines.end()) : std::vector<std::string>{};
}

}  // namespace onnxvet::commands
