#pragma once

#include <map>
#include <string>

namespace onnxvet {

// How a session of ONNX Runtime is set up, in ONNX Runtime's own words. What is not named has its default.
struct SessionSettings {
  std::map<std::string, std::string> provider_options = {};  // of the CUDA provider
  std::map<std::string, std::string> session_config = {};
  std::string graph_optimization_level = "ORT_ENABLE_ALL";

  bool operator==(const SessionSettings&) const = default;
  bool uses_cuda_graph() const {
    const auto option = provider_options.find(kCudaGraph);
    return option != provider_options.end() && option->second == "1";
  }

  static constexpr const char* kCudaGraph = "enable_cuda_graph";
};

}  // namespace onnxvet
