#pragma once

#include <unordered_map>

#include "validate/executor.h"

namespace onnxvet::validate {

// Runs a main graph a few nodes at a time. ONNX Runtime's time grows with the square of a session's inputs and outputs,
// and all values of a large model at once would not fit in memory.
class Walker {
 public:
  Walker(Side side, runtime::Feeds feeds);

  // Its own copy, with facts.
  const ir::Graph& graph() const { return *model_.graph; }

  // The nodes that `step` will run. Empty at the end.
  std::span<const ir::Node* const> next_nodes() const;
  // Runs them, and gives what they make. Wherever `given` has a value, its readers get that one. Throws BackendError.
  runtime::Feeds step(const runtime::Feeds& given = {});

 private:
  const Executor& executor_;
  ir::Model model_;
  std::vector<const ir::Node*> nodes_;
  std::unordered_map<std::string, size_t> last_reader_;
  size_t position_ = 0;
  runtime::Feeds live_;
};

}  // namespace onnxvet::validate
