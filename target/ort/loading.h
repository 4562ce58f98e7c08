#pragma once

#include <optional>
#include <string>
#include <vector>

#include "target/ort/kernels.h"
#include "target/support.h"

// Whether a release of ONNX Runtime loads a model.
namespace onnxvet::target {

// Nothing is known to be, for a release that is newer than the tables.
std::vector<TooNew> too_new_for(Version release, const ir::Model& model);

// With the CPU provider alone.
Support support_on_cpu(const ir::Model& model, const ir::Node& node, Version release);

// With another provider in front of it. `declined` says why that one does not take the node, if it does not.
Support support_with_fallback(const ir::Model& model, const ir::Node& node, Version release,
                              std::optional<std::string> declined);

}  // namespace onnxvet::target
