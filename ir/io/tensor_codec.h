#pragma once

#include <string>
#include <string_view>

#include "ir/io/io.h"
#include "ir/io/wire.h"

namespace onnxvet::ir {

struct NamedTensor {
  std::string_view name;  // within the encoded message
  Tensor tensor;
  std::string extra;
};

// `message` lies within `file`, which the tensor then shares.
NamedTensor read_tensor(std::string_view message, const Bytes& file, const ExternalReader& read_external);
wire::Writer write_tensor(const Tensor& tensor, std::string_view name, std::string_view extra,
                          const ExternalPlacer& place);

}  // namespace onnxvet::ir
