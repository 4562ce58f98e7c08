#include "target/ort_cuda/placement.h"

#include <algorithm>
#include <array>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "support/text.h"

namespace onnxvet::target {
namespace {

// For the opsets `first` to `last`, the CUDA provider has kernels for these element types only.
struct KernelGap {
  std::string_view op;
  int64_t first;
  int64_t last;
  std::string_view types;  // each between spaces
};

constexpr auto kGaps = std::to_array<KernelGap>({
#include "target/ort_cuda/kernel_gaps.inc"
});

std::optional<std::string> missing_kernel(const NodeToPlace& site) {
  const std::string op = site.node.qualified_op();
  const auto* gap = std::lower_bound(kGaps.begin(), kGaps.end(), op,
                                     [](const KernelGap& row, const std::string& name) { return row.op < name; });
  for (; gap != kGaps.end() && gap->op == op; ++gap) {
    if (site.opset < gap->first || site.opset > gap->last) continue;
    if (gap->types.empty())
      return site.node.domain.empty() ? text("it has no kernel for {} in opset {}", op, site.opset)
                                      : text("it has no kernel for {}", op);
    const ir::DType type = site.dtype;
    if (type == ir::DType::Undefined || gap->types.find(text(" {} ", name_of(type))) != std::string_view::npos) break;
    return text("it has no {} kernel for {}", name_of(type), op);
  }
  return std::nullopt;
}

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

std::optional<std::string> unsupported_recurrence(const ir::Node& node, size_t input_count) {
  for (const char* attribute : {"clip", "activation_alpha", "activation_beta"}) {
    if (node.find_attribute(attribute)) return text("cuDNN has no '{}'", attribute);
  }
  if (!has_usual_activations(node)) return "cuDNN lacks these activations";
  if (node.int_or("input_forget", 0) != 0) return "cuDNN cannot couple the input and forget gates";
  if (input_count == ir::Recurrent::kPeepholes + 1) return "cuDNN has no peepholes";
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

std::optional<std::string> why_on_cpu(const NodeToPlace& site) {
  const ir::Node& node = site.node;
  if (std::optional<std::string> reason = missing_kernel(site)) return reason;
  if (ir::has_trait(node, ir::Trait::Recurrent)) return unsupported_recurrence(node, site.input_count);
  if (node.is("ConvTranspose")) return unsupported_transposed_padding(ir::read_window(node));
  if (ir::has_trait(node, ir::Trait::FindsExtreme) && node.int_or("select_last_index", 0) != 0)
    return "it has no select_last_index";
  return std::nullopt;
}

}  // namespace onnxvet::target
