#pragma once

#include <string_view>

#include "ir/io/wire.h"
#include "ir/type.h"

namespace onnxvet::ir {

struct ValueInfo {
  std::string_view name;  // within the encoded message
  Declaration declaration;
};

ValueInfo read_value_info(std::string_view message);
wire::Writer write_value_info(std::string_view name, const std::optional<Declaration>& declaration);

}  // namespace onnxvet::ir
