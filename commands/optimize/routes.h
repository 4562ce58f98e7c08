#pragma once

#include "validate/coverage/goal.h"

// A run gives only values of the main graph. Those of a branch are seen in a model that always takes it.
namespace onnxvet::commands {

// By label, for each node in a branch that ran: the first of `routes` that takes that branch.
std::unordered_map<std::string, const validate::Route*> routes_by_label(const ir::Model& original,
                                                                        std::span<const validate::Route> routes);

// With each If that `route` passes replaced by the branch that it takes, but for those in loops and functions. Two
// branches often have the same names, so the values are named as the passes name them.
ir::Model unfolded_along(const validate::Route& route, const ir::Model& original);

}  // namespace onnxvet::commands
