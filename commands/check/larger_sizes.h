#pragma once

#include "commands/check/observe.h"

namespace onnxvet::commands {

// A hazard that depends on sizes is an error only at sizes that the user gave. But our own small test sizes can meet
// its condition, such as "one spatial element", and then the run fails.
//
// So if notes foretold all that `observation` shows, the model runs again at larger sizes. If that goes well, the
// failures become evidence for their notes, and the new observation is returned.
std::optional<Observation> retry_at_larger_sizes(const Observation& observation, const ir::Model& model,
                                                 CheckOptions options, Problems& predicted);

}  // namespace onnxvet::commands
