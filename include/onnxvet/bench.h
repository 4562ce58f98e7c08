#pragma once

#include <string>
#include <vector>

#include "onnxvet/options.h"

#pragma GCC visibility push(default)
namespace onnxvet {

struct BenchOptions {
  int runs = 30;
  bool tf32 = false;
  RunOptions run;
};

struct BenchReport {
  struct Node {
    std::string node;
    std::string op;  // empty for a node that the runtime made itself
    double ms = 0;
  };
  struct Model {
    std::string path;
    double median_ms = 0;       // host inputs to host outputs
    std::vector<Node> slowest;  // the slowest first
    std::string settings = {};  // the path of the session's settings, if it was timed with any
  };
  bool measured = false;
  std::string reason;  // why not
  std::string backend;
  std::string device;
  std::string test_shapes;
  std::vector<Model> models;
  std::vector<std::string> notes = {};
};

// Times the models in turns, on the same inputs, with the runtime's own optimizations on.
// A model gets the settings that `tune` wrote beside it.
// The backend is ort-cuda if it can be had, else cuda, else ort-cpu. Throws Error on bad input.
BenchReport bench(const std::vector<ModelSource>& models, const BenchOptions& options = {});

}  // namespace onnxvet
#pragma GCC visibility pop
