#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxvet/settings.h"

namespace onnxvet::cli {

struct Invocation {
  Command command = Command::Optimize;
  std::vector<std::string> paths;  // as many as the command takes
  std::string config;
  Settings flags;
  std::optional<std::string> answer;  // to --help or --version: print it and do nothing else
};

// `words` is argv without the program. Throws Error on bad usage.
Invocation parse_arguments(std::vector<std::string> words);

}  // namespace onnxvet::cli
