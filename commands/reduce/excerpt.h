#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/model.h"

namespace onnxvet::commands {

using Nodes = std::vector<const ir::Node*>;

// What a value held in the run that failed, where that can be found out.
using Recall = std::function<std::optional<ir::Tensor>(const ir::Value&)>;

enum class Weights : uint8_t {
  AsInputs,  // the large ones, so that the file stays small
  Generated,
};

// An anonymous model of `nodes`, which lie in one graph of the inferred `model`, in order. The sizes and indices that
// they read are constants, the other values inputs, and what none of them reads is an output.
ir::Model make_excerpt(const ir::Model& model, const Nodes& nodes, Weights weights, const Recall& recall);

// The nodes of its graph that `value` is computed by, in order.
Nodes ancestors_of(const ir::Value& value);

}  // namespace onnxvet::commands
