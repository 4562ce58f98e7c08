#pragma once

#include "validate/executors.h"
#include "validate/symptom.h"

namespace onnxvet::commands {

// The node of `flat`, the model with its functions inlined, at which the symptom shows. Null if that cannot be told.
//
// A backend's name for a node may fit several, in different subgraphs, or none, since it inlines functions under names
// of its own. Then the failing run is repeated on a copy whose nodes are numbered.
const ir::Node* pin_down(const validate::Symptom& symptom, const ir::Model& flat, const validate::Executors& executors);

}  // namespace onnxvet::commands
