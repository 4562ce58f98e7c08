#include "commands/common/release.h"

#include "runtime/libraries.h"
#include "support/file.h"
#include "support/text.h"
#include "target/ort/releases.h"

namespace onnxvet::commands {

std::string default_release(const RunOptions& options, bool will_run) {
  const auto search = will_run ? runtime::PackageSearch::AskPython : runtime::PackageSearch::BesidePython;
  const std::string found = runtime::find_ort_library(options.ort_library, search);
  const std::string path = real_path(found).value_or(found);
  const std::vector<std::string> parts = split(path.substr(path.rfind('/') + 1), '.');  // libonnxruntime.so.1.32.0
  const auto is_number = [](const std::string& part) {
    return !part.empty() && part.size() < 4 && part.find_first_not_of("0123456789") == std::string::npos;
  };
  if (parts.size() >= 4 && is_number(parts[2]) && is_number(parts[3])) return parts[2] + "." + parts[3];
  return to_string(target::newest_release());
}

}  // namespace onnxvet::commands
