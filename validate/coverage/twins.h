#pragma once

#include "validate/coverage/coverage.h"

namespace onnxvet::validate {

// A node that the runs did not reach in one model, and that has no twin in the other: no node there with the same
// operator, attributes and weights, on the same inputs. Null if the two are alike wherever they were not reached.
const ir::Node* find_unreached_difference(const ir::Model& model, const Unreached& unreached, const ir::Model& other);

}  // namespace onnxvet::validate
