#include "target/ort_cuda/declined.h"

#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "support/text.h"

namespace onnxvet::target {
namespace {

bool has_usual_activations(const ir::Node& node) {
  const auto* given = node.attribute<std::vector<std::string>>("activations");
  if (!given) return true;
  for (size_t i = 0; i < given->size(); ++i) {
    const std::string& name = (*given)[i];
    if (node.is("RNN") && name != "Tanh") return false;
    if (!node.is("RNN") && name != (i % (node.is("LSTM") ? 3 : 2) == 0 ? "Sigmoid" : "Tanh")) return false;
  }
  return true;
}

std::optional<std::string> unsupported_recurrence(const ir::Node& node) {
  for (const char* attribute : {"clip", "activation_alpha", "activation_beta"}) {
    if (node.find_attribute(attribute)) return text("cuDNN has no '{}'", attribute);
  }
  if (!has_usual_activations(node)) return "cuDNN lacks these activations";
  if (node.int_or("input_forget", 0) != 0) return "cuDNN cannot couple the input and forget gates";
  if (node.input(ir::Recurrent::kPeepholes)) return "cuDNN has no peepholes";
  if (node.is("GRU") && node.int_or("linear_before_reset", 0) == 0) return "cuDNN only has linear_before_reset=1";
  return std::nullopt;
}

std::optional<std::string> unsupported_transposed_padding(const ir::Window& window) {
  const auto middle = window.pads.begin() + (std::ssize(window.pads) / 2);
  if (!std::equal(window.pads.begin(), middle, middle)) return "it takes no asymmetric pads in ConvTranspose";
  if (window.is_same()) return "it takes no SAME padding in ConvTranspose";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> why_cuda_declines(const ir::Node& node, const Signature& signature, Version release) {
  if (!find_kernel(Provider::Cuda, release, signature)) return why_no_kernel(Provider::Cuda, release, signature);
  if (ir::has_trait(node, ir::Trait::Recurrent)) return unsupported_recurrence(node);
  if (node.is("ConvTranspose")) return unsupported_transposed_padding(ir::read_window(node));
  if (ir::has_trait(node, ir::Trait::FindsExtreme) && node.int_or("select_last_index", 0) != 0)
    return "it has no select_last_index";
  return std::nullopt;
}

}  // namespace onnxvet::target
