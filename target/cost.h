#pragma once

#include <optional>
#include <string>

#include "target/constraint.h"

namespace onnxvet::target {

// Why a fused operator takes longer on the site's stack than the nodes that it stands for, if it does.
std::optional<std::string> why_slower(const Site& site);

}  // namespace onnxvet::target
