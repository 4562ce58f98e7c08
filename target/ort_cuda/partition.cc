// After CUDAExecutionProvider::GetCapability, and framework/fallback_cpu_capability.cc and graph_partitioner.cc.

#include "target/ort_cuda/partition.h"

#include <algorithm>
#include <unordered_set>

#include "ir/ops/traits.h"
#include "target/ort/loading.h"
#include "target/ort_cuda/declined.h"

namespace onnxvet::target {
namespace {

using ir::Node;
using ir::Value;

constexpr int64_t kLargestSmallConstant = 100;
constexpr std::string_view kChannelsLast =
    "AveragePool|BatchNormalization|Conv|ConvTranspose|DepthToSpace|GlobalAveragePool|GlobalMaxPool|GridSample|LRN|"
    "MaxPool|SpaceToDepth";

std::optional<std::string> why_declined(const LoadedModel& loaded, const Node& node) {
  return why_cuda_declines(node, signature_of(loaded.model(), node), loaded.release());
}

Support support_of(const LoadedModel& loaded, const Node& node) {
  return support_with_fallback(loaded.model(), node, loaded.release(), why_declined(loaded, node));
}

bool is_small_constant(const Value& value) {
  const std::optional<ir::Ints> dims = value.shape() ? ir::numbers(*value.shape()) : std::nullopt;
  return (is_constant(&value) || value.initializer()) && dims &&
         ir::element_count(*dims).value_or(INT64_MAX) <= kLargestSmallConstant;
}

// The CPU would have to convert it.
bool is_narrow_float(ir::DType type) {
  const bool is_float8 = type >= ir::DType::Float8E4M3FN && type <= ir::DType::Float8E5M2FNUZ;
  return is_float8 || type == ir::DType::Float16 || type == ir::DType::BFloat16 || type == ir::DType::Float4E2M1;
}

class Partitioner {
 public:
  Partitioner(LoadedModel& loaded, const PlacementSettings& settings) : loaded_(loaded), settings_(settings) {}

  Partition run() {
    for (bool expanded = true; expanded;) {
      expanded = false;
      ir::for_each_graph(loaded_.graph(), [&](ir::Graph& graph) {
        // A change of layout makes the runtime ask again. The kernels that give sizes are no longer among those that
        // it asks about, so it does not see that the arithmetic on them belongs on the host.
        if (offer_to_gpu(graph) && settings_.prefer_nhwc) offer_to_gpu(graph);
        expanded |= settle_the_rest(graph);
      });
    }
    return std::move(result_);
  }

 private:
  bool is_given_out(const Node& node) const { return result_.on_gpu.contains(&node) || result_.on_cpu.contains(&node); }

  const Kernel* gpu_kernel(const Node& node) const {
    if (is_given_out(node) || why_declined(loaded_, node)) return nullptr;
    return find_kernel(Provider::Cuda, loaded_.release(), signature_of(loaded_.model(), node));
  }

  // The provider takes what it has kernels for, but for those nodes that read a size and nothing else from the GPU.
  // Returns whether it took one that it would rather have with channels last.
  bool offer_to_gpu(const ir::Graph& graph) {
    std::unordered_set<const Value*> on_host;
    const auto is_on_host = [&](const Value* value) { return on_host.contains(value); };
    bool changes_layout = false;
    for (const Node& node : graph) {
      if (result_.on_gpu.contains(&node)) continue;
      const Kernel* kernel = gpu_kernel(node);
      const bool is_reached =
          std::ranges::any_of(node.inputs(), is_on_host) || std::ranges::any_of(node.captures(), is_on_host);
      const bool stays = is_reached && (!kernel || needs_nothing_from_gpu(node, *kernel, on_host));
      for (const Value* output : node.outputs()) {
        if (output && (stays || (kernel && kernel->writes_on_host(output->index())))) on_host.insert(output);
      }
      if (!kernel || stays) continue;
      result_.on_gpu[&node] = kernel;
      changes_layout = changes_layout || (ir::is_any(node, kChannelsLast) && node.input(0) && node.input(0)->shape());
    }
    return changes_layout;
  }

  static bool needs_nothing_from_gpu(const Node& node, const Kernel& kernel,
                                     const std::unordered_set<const Value*>& on_host) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* input = node.input(i);
      if (!input || (input->facts.kind == ir::Kind::Tensor && is_narrow_float(input->dtype()))) return false;
      const bool is_fed = input->is_input() && !input->initializer() && &input->graph() == &node.graph();
      if (is_fed || is_small_constant(*input)) continue;
      if (!on_host.contains(input) || kernel.reads_on_host(i)) return false;
    }
    return true;
  }

  // Returns whether a node was expanded.
  bool settle_the_rest(ir::Graph& graph) {
    bool expanded = false;
    for (Node *node = graph.first(), *next = nullptr; node; node = next) {
      next = node->next();
      if (is_given_out(*node)) continue;
      const Support::Kind on_cpu = support_on_cpu(loaded_.model(), *node, loaded_.release()).kind;
      if (on_cpu == Support::Kind::Expanded && !loaded_.expand(*node).empty()) {
        expanded = true;
      } else if (on_cpu != Support::Kind::Missing) {
        Support support = support_of(loaded_, *node);
        // Which provider a library of custom operators serves is not known.
        if (ir::is_custom(*node) && support.kind == Support::Kind::Kernel && why_declined(loaded_, *node)) continue;
        result_.on_cpu[node] = {std::move(support.reason)};
      }
    }
    return expanded;
  }

  LoadedModel& loaded_;
  const PlacementSettings& settings_;
  Partition result_;
};

}  // namespace

Partition partition(LoadedModel& loaded, const PlacementSettings& settings) {
  return Partitioner(loaded, settings).run();
}

void expand_ahead_of_time(LoadedModel& loaded) {
  std::vector<Node*> pending;
  ir::for_each_node(loaded.graph(), [&](Node& node) { pending.push_back(&node); });
  while (!pending.empty()) {
    Node& node = *pending.back();
    pending.pop_back();
    if (support_of(loaded, node).kind != Support::Kind::Expanded) continue;
    std::ranges::copy(loaded.expand(node), std::back_inserter(pending));
  }
}

}  // namespace onnxvet::target
