#pragma once

#include <string>
#include <vector>

#include "onnxvet/options.h"
#include "target/spec.h"

// The targets that there are. A `Target` is a place in this list.
namespace onnxvet::target {

// Throws Error for a version that cannot be read.
using MakeSpec = Spec (*)(const Deployment& deployment);

Spec spec_for(Target target, const Deployment& deployment = {});
std::vector<std::string> target_names();
// That of Target::Onnx.
const Spec& portable_spec();

// Adds a target that is not built in. Call it before any command runs.
Target add_target(MakeSpec make);

}  // namespace onnxvet::target
