// Found by capturing random graphs on ONNX Runtime 1.32: bench/provider/record_graphs.py --placement.

#include "target/ort_cuda/capture.h"

#include <algorithm>

#include "ir/ops/traits.h"
#include "target/ort/contrib_operands.h"

namespace onnxvet::target {
namespace {

using ir::Node;

constexpr size_t kMostConcatenated = 32;

bool checks_operand_on_host(const Node& node) {
  if (node.is("Mod")) return node.input(1) && ir::is_integer(node.input(1)->dtype()) && !is_constant(node.input(1));
  const ir::Value* groups =
      ir::is_any(node, "com.microsoft.MatMulNBits") ? node.input(contrib::MatMulNBits::kGroups) : nullptr;
  return groups && !is_constant(groups);
}

bool gives_output_on_host(const Node& node, const Kernel* kernel) {
  return std::ranges::any_of(node.outputs(), [&](const ir::Value* output) {
    return output && output->is_output() && (!kernel || kernel->writes_on_host(output->index()));
  });
}

std::optional<Placement::Blocker> blocker_at(const Node& node, const Kernel* kernel) {
  if (gives_output_on_host(node, kernel)) {
    return {{&node, "It writes an output of the model in host memory, which a CUDA graph does not replay.",
             "Drop that output (optimize --outputs), or compute it outside the model."}};
  }
  if (!kernel) return std::nullopt;
  if (ir::is_any(node, "Compress|NonMaxSuppression|NonZero")) {
    return {{&node, "This kernel waits for the GPU to learn its output's size, which it may not in a CUDA graph.",
             "Cut the model before it (optimize --outputs), or write it with a mask in place of a selection."}};
  }
  if (checks_operand_on_host(node)) {
    return {{&node, "This kernel checks an operand on the host, which it may not in a CUDA graph.",
             "Make the divisor, or the group indices, a constant."}};
  }
  if (node.is("Concat") && node.inputs().size() > kMostConcatenated) {
    return {{&node, "In a CUDA graph, this kernel takes at most 32 inputs.", "Concatenate in two steps."}};
  }
  if (ir::is_any(node, "com.microsoft.Inverse|com.microsoft.MatMulBnb4")) {
    return {{&node, "This kernel copies from host memory that is gone when a CUDA graph is replayed.",
             "Write it with other operators, such as MatMulNBits for MatMulBnb4."}};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Placement::Blocker> find_capture_blockers(const ir::Graph& graph, const Partition& nodes) {
  std::vector<Placement::Blocker> blockers;
  for (const Node& node : graph) {
    const auto on_gpu = nodes.on_gpu.find(&node);
    if (on_gpu == nodes.on_gpu.end() && !nodes.on_cpu.contains(&node)) continue;
    if (const auto blocker = blocker_at(node, on_gpu == nodes.on_gpu.end() ? nullptr : on_gpu->second))
      blockers.push_back(*blocker);
  }
  return blockers;
}

}  // namespace onnxvet::target
