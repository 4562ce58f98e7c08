#include "runtime/cuda/ops/registry.h"

#include <unordered_map>

#include "support/text.h"

namespace onnxvet::cuda {

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      {"Convolution", convolution_operators()},
      {"Pooling", pooling_operators()},
      {"Normalization", normalization_operators()},
      {"Matrix products", linear_operators()},
      {"Attention", attention_operators()},
      {"ONNX Runtime's transformers", transformer_operators()},
      {"Recurrent networks", recurrent_operators()},
      {"Linear attention and state", state_space_operators()},
      {"Elementwise", math_operators()},
      {"Reductions and sorting", reduction_operators()},
      {"Shapes and generated tensors", shape_operators()},
      {"Layout", layout_operators()},
      {"Indexing", indexing_operators()},
      {"Sampling", sampling_operators()},
      {"Detection", detection_operators()},
      {"Quantization", quantization_operators()},
      {"Packed codes", packing_operators()},
      {"Control flow", control_operators()},
      {"Sequences and optionals", sequence_operators()},
  };
  return all;
}

const Operator* find_operator(std::string_view domain, std::string_view op) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> index;
    for (const Family& family : families()) {
      for (const Operator& entry : family.operators) index[entry.name] = &entry;
    }
    return index;
  }();
  const auto found = domain.empty() ? by_name.find(op) : by_name.find(text("{}.{}", domain, op));
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace onnxvet::cuda
