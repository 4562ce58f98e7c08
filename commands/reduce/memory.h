#pragma once

#include <optional>
#include <unordered_map>

#include "validate/executor.h"

namespace onnxvet::commands {

// The values of a run that may have failed further on. Each is computed on the CPU when it is first asked for.
class Memory {
 public:
  // The model and the feeds must outlive it.
  Memory(const ir::Model& model, const runtime::Feeds& feeds, const RunOptions& options);

  // Nothing for a value of a subgraph, for one that is no tensor, and for one that the failure comes before.
  std::optional<ir::Tensor> recall(const ir::Value& value);

 private:
  std::optional<ir::Tensor> compute(const ir::Value& value) const;

  const ir::Model& model_;
  const runtime::Feeds& feeds_;
  validate::Executor executor_;
  std::unordered_map<const ir::Value*, std::optional<ir::Tensor>> known_;
};

}  // namespace onnxvet::commands
