#pragma once

#include <utility>

#include "onnxvet/error.h"
#include "support/text.h"

namespace onnxvet {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw Error(text(pattern, std::forward<Args>(arguments)...));
}

}  // namespace onnxvet
