#pragma once

#include <string_view>

namespace onnxvet::ir {

// Throws an Error that says what `content` is, if it is of a kind that people mistake for a model.
void refuse_impostors(std::string_view content);

}  // namespace onnxvet::ir
