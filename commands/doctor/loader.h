#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnxvet/doctor.h"

namespace onnxvet::commands {

// Asks the system's dynamic loader what it would do for a GPU worker. Nothing is loaded in this process.
class Loader {
 public:
  explicit Loader(double timeout_seconds);

  // The file for each library that `user` needs, by the name that it asks for; empty if there is none.
  std::map<std::string, std::string> dependencies(const std::string& user) const;
  // Those of them that `user` would find by the search path that was linked into it.
  std::map<std::string, std::string> linked_dependencies(const std::string& user) const;
  // The real paths of the files named `stem`.so* in the loader's folders and in the usual places.
  std::vector<std::string> copies(const std::string& stem) const;

  // The file that `library` stands for, and the version that its `function` gives.
  LibraryFile open(const std::string& library, const std::string& function);
  // Likewise for a copy that loses, with the libraries beside it.
  LibraryFile open_alone(const std::string& path, const std::string& function);
  std::vector<std::string> gpus();

 private:
  std::map<std::string, std::string> trace(std::vector<std::string> arguments, const std::string& search_path) const;
  const std::vector<std::string>& describe(const std::string& library, const std::string& function,
                                           const std::string& search_path);

  double timeout_seconds_;
  std::string search_path_;
  std::map<std::string, std::vector<std::string>> descriptions_;
};

inline constexpr const char* kDriver = "libcuda.so.1";
inline constexpr const char* kDriverVersionFunction = "cuDriverGetVersion";

}  // namespace onnxvet::commands
