#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace onnxvet::runtime::ort {

// Reads the trace that ONNX Runtime's profiler writes. Older releases put a node's name into that JSON unescaped, so
// while this object lives, the nodes whose names would spoil it go by others.
class ProfileReader {
 public:
  explicit ProfileReader(const ir::Graph& profiled);
  ~ProfileReader();
  ProfileReader(const ProfileReader&) = delete;
  ProfileReader& operator=(const ProfileReader&) = delete;

  // Each node's median milliseconds, by its own name.
  std::vector<std::pair<std::string, double>> node_times(std::string_view trace) const;

 private:
  struct Renamed {
    ir::Node* node;
    std::string own_name;
  };
  std::map<std::string, Renamed> renamed_;  // by the name in the trace
};

}  // namespace onnxvet::runtime::ort
