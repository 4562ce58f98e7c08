#pragma once

#include <string>

#include "ir/type.h"

namespace onnxvet::report {

// "float[batch,64,~h/32,f(h,w)]": like to_string, but a long expression shows only what it is about or depends on.
std::string short_text(const ir::Facts& facts);

}  // namespace onnxvet::report
