#pragma once

#include <stdexcept>

namespace onnxvet {

// Bad usage or input, or a file that cannot be written. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace onnxvet
