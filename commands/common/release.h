#pragma once

#include "onnxvet/options.h"

namespace onnxvet::commands {

// The release of the ONNX Runtime that runs models here, by its file's name, else the newest known. Python is asked
// where its packages are only if models `will_run`, since that asks it anyway.
std::string default_release(const RunOptions& options, bool will_run);

// With a release named, so that every step of a command and its report speak of the same.
template <class Options>
Options with_release(Options options, bool will_run = true) {
  if (options.deployment.ort_version.empty()) options.deployment.ort_version = default_release(options.run, will_run);
  return options;
}

}  // namespace onnxvet::commands
