#pragma once

#include <map>
#include <string>

#include "ir/model.h"

namespace onnxvet::runtime::ort {

enum class WeightsAs : uint8_t {
  Inputs,        // fed to each run: ONNX Runtime copies and repacks nothing
  ExternalData,  // given at load: constants, as in deployment
};

// A model as ONNX Runtime gets it. Without its large tensors it stays far below protobuf's limit of 2 GB.
class Weightless {
 public:
  Weightless(const ir::Model& model, WeightsAs how);

  // Declares no IR version above `newest_ir_version`.
  std::string encode(int64_t newest_ir_version);
  const std::map<std::string, ir::Tensor>& weights() const { return weights_; }
  const ir::Graph& graph() const { return *model_.graph; }

 private:
  ir::Model model_;
  std::map<std::string, ir::Tensor> weights_;
};

}  // namespace onnxvet::runtime::ort
