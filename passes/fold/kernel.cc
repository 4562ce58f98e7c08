#include "passes/fold/kernel.h"

#include <algorithm>

#include "ir/ops/quantization.h"
#include "ir/ops/randomness.h"
#include "ir/ops/traits.h"

namespace onnxvet::passes::fold {

uint64_t byte_count(ir::DType dtype, const ir::Ints& dims) {
  constexpr uint64_t kBitsOfShortString = 64;
  const auto count = ir::element_count(dims);
  const uint64_t bits = dtype == ir::DType::String ? kBitsOfShortString : ir::bits_of(dtype);
  uint64_t total = 0;
  if (!count || __builtin_mul_overflow(*count, bits, &total)) return UINT64_MAX;
  return (total + 7) / 8;
}

std::optional<ir::Ints> Call::ints(size_t index) const {
  if (!input(index) || !ir::is_integer(input(index)->dtype())) return std::nullopt;
  return input(index)->ints();
}

bool Call::has_room(ir::DType dtype, const ir::Ints& dims) {
  lacked_room_ = byte_count(dtype, dims) > room_;
  return !lacked_room_;
}

const char* why_not_run(const ir::Node& node) {
  if (node.is("Constant")) return "it is a constant already";
  if (ir::is_random(node)) return "it is random";
  if (ir::is_custom(node)) return "it is a custom operator";
  if (ir::is_quantization(node) || ir::is_any(node, "DequantizePacked|Unpack")) return "quantization is left whole";
  // Runtimes disagree on a float that does not fit, and such types hold little else than quantized weights.
  const ir::DType made = node.output() ? node.output()->dtype() : ir::DType::Undefined;
  const bool rounds_to_few_bits = ir::is_any(node, "Cast|CastLike") && node.input(0) &&
                                  ir::is_float(node.input(0)->dtype()) && ir::bits_of(made) > 0 &&
                                  ir::bits_of(made) < 8;
  if (rounds_to_few_bits) return "quantization is left whole";
  if (!node.subgraphs().empty()) return "control flow is not run";
  return nullptr;
}

std::optional<uint64_t> expected_bytes(const ir::Node& node) {
  // What these give is a small multiple of their inputs at most, so it is safe to measure it afterward.
  if (ir::is_any(node, "Compress|NonZero|Unique")) return 0;
  uint64_t total = 0;
  for (const ir::Value* output : node.outputs()) {
    if (!output) continue;
    const auto dims = output->shape() ? ir::numbers(*output->shape()) : std::nullopt;
    if (output->facts.kind != ir::Kind::Tensor || output->dtype() == ir::DType::Undefined || !dims) return std::nullopt;
    if (__builtin_add_overflow(total, byte_count(output->dtype(), *dims), &total)) return UINT64_MAX;
  }
  return total;
}

Outputs compute(Call& call) {
  static const Kernels kernels = [] {
    Kernels all;
    add_view_kernels(all);
    add_indexing_kernels(all);
    add_elementwise_kernels(all);
    add_accumulating_kernels(all);
    return all;
  }();
  const ir::Node& node = call.node();
  const auto kernel = kernels.find(node.op);
  if (kernel == kernels.end() || !node.domain.empty() || !node.input(0)) return {};
  const bool is_numeric = std::all_of(node.inputs().begin(), node.inputs().end(), [](const ir::Value* input) {
    return !input || ir::is_numeric(input->constant()->dtype());
  });
  // Before opset 7, `broadcast` aligned the operands in another way.
  if (!node.is("Identity") && (!is_numeric || node.find_attribute("broadcast"))) return {};
  Outputs outputs = kernel->second(call);
  if (outputs.size() != node.outputs().size()) return {};
  return outputs;
}

}  // namespace onnxvet::passes::fold
