#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "ir/model.h"

// Everything here throws Error with one line that names the cause.
namespace onnxvet::ir {

// Loads `.onnx` (with its external data) or ONNX text. Weights stay in the mapped files.
Model load_model(const std::string& path);

// What a tensor's `external_data` says.
struct ExternalData {
  std::string location;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};
// Gives the whole content of an external location.
using ExternalReader = std::function<Bytes(const std::string& location)>;
// Without a reader, external data is an error.
Model decode_model(const Bytes& encoded, const ExternalReader& read_external = {});
// A TensorProto, such as a `.pb` file of ONNX's test data, and its name.
std::pair<std::string, Tensor> decode_tensor(const Bytes& encoded);
Model parse_model(std::string_view onnx_text);

struct SaveOptions {
  bool external_data = false;  // also chosen for a model that had it, or that is over 2 GB
  bool sync = false;           // flush to the disk before the rename; chosen too when a mapped input is replaced
};
// Atomic: the path, and its data file, hold the old model or the new one. `.onnxtxt` is saved as text.
// Returns the bytes written.
uint64_t save_model(const Model& model, const std::string& path, const SaveOptions& options = {});

// Says where a tensor will be found instead of in the model, or nothing to embed it.
using ExternalPlacer = std::function<std::optional<ExternalData>(const Tensor& tensor)>;
std::string encode_model(const Model& model, const ExternalPlacer& place = {});
// The size that encode_model would give, without touching a weight.
uint64_t encoded_size(const Model& model);
std::string encode_tensor(const Tensor& tensor, std::string_view name = {});
std::string print_model(const Model& model);

}  // namespace onnxvet::ir
