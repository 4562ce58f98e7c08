#pragma once

#include "ir/graph.h"

namespace onnxvet::ir {

// It draws random numbers, or may: a Dropout counts unless its training mode is known to be off.
bool is_random(const Node& node);
// Equal inputs give equal outputs: neither it nor anything in its subgraphs is random or custom.
bool is_deterministic(const Node& node);

}  // namespace onnxvet::ir
