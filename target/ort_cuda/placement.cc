// The runtime optimizes the graph, gives out its nodes, optimizes again, and then adds a copy wherever a value that
// lies on one side is read on the other (optimizer/transformer_memcpy.cc).

#include "target/ort_cuda/placement.h"

#include <algorithm>
#include <unordered_set>

#include "ir/ops/traits.h"
#include "target/ort/session/rewrites.h"
#include "target/ort_cuda/capture.h"
#include "target/ort_cuda/partition.h"

namespace onnxvet::target {
namespace {

using ir::Node;
using ir::Value;
using Direction = HostCopy::Direction;

enum class Side : uint8_t { Unknown, Host, Gpu };

// Gather(x, Range(a, b, c)) becomes a Slice. Its Unsqueezes stay with the provider, even if they read constants.
void slice_in_place_of_range(Node& range, LoadedModel& loaded, Partition& nodes) {
  Node* gather = range.is("Range") && range.output() ? range.output()->sole_user() : nullptr;
  if (!gather || !gather->is("Gather") || gather->input(1) != range.output() || !gather->input(0)) return;
  if (!nodes.on_gpu.contains(&range) || !nodes.on_gpu.contains(gather)) return;
  const auto kernel_for = [&](const char* op) {
    return find_kernel(Provider::Cuda, loaded.release(), {op, loaded.model().opset()});
  };
  if (!kernel_for("Unsqueeze") || range.inputs().size() != 3 || std::ranges::count(range.inputs(), nullptr) > 0) return;
  std::vector<Value*> bounds;
  for (Value* input : range.inputs()) {
    const Node& unsqueeze = loaded.add("Unsqueeze", {input}, *gather);
    nodes.on_gpu[&unsqueeze] = kernel_for("Unsqueeze");
    bounds.push_back(unsqueeze.output());
  }
  gather->op = "Slice";
  gather->set_inputs(std::vector<Value*>{gather->input(0), bounds[0], bounds[1], nullptr, bounds[2]});
  nodes.on_gpu[gather] = kernel_for("Slice");
  range.graph().erase(range);
}

class CopyFinder {
 public:
  explicit CopyFinder(const Partition& nodes) : nodes_(nodes) {}

  std::vector<HostCopy> find(const ir::Graph& main) {
    visit(main);
    return std::move(copies_);
  }

 private:
  Side side_of(const Node& node, bool is_host_operand) const {
    if (nodes_.on_cpu.contains(&node)) return Side::Host;
    if (!nodes_.on_gpu.contains(&node)) return Side::Unknown;
    return is_host_operand ? Side::Host : Side::Gpu;
  }
  Side where_read(const Node& node, size_t input) const {
    return side_of(node, nodes_.on_gpu.contains(&node) && nodes_.on_gpu.at(&node)->reads_on_host(input));
  }
  Side where_written(const Value& value) const {
    const Node& node = *value.producer();
    return side_of(node, nodes_.on_gpu.contains(&node) && nodes_.on_gpu.at(&node)->writes_on_host(value.index()));
  }

  // The first node of `graph` that wants the value in host memory.
  const Node* host_reader(const Value& value, const ir::Graph& graph) const {
    const auto found = std::ranges::find_if(value.uses(), [&](const ir::Use& use) {
      return &use.node->graph() == &graph && where_read(*use.node, use.index) == Side::Host;
    });
    return found == value.uses().end() ? nullptr : found->node;
  }

  // The node without a GPU kernel because of which this one runs on the CPU: itself, or one before it.
  const Node* declined_for(const Node* node) const {
    const auto found = declined_.find(node);
    return found == declined_.end() ? nullptr : found->second;
  }

  void note_if_declined(const Node& node) {
    const auto on_cpu = nodes_.on_cpu.find(&node);
    if (on_cpu == nodes_.on_cpu.end()) return;
    const Node* cause = on_cpu->second.reason.empty() ? nullptr : &node;
    for (const Value* input : node.inputs()) {
      if (!cause && input) cause = declined_for(input->producer());
    }
    if (cause) declined_[&node] = cause;
  }

  std::optional<HostCopy> copy_for(const Node& reader, size_t input) const {
    const Value& value = *reader.input(input);
    const Side wanted = where_read(reader, input);
    if (wanted == Side::Unknown || is_constant(&value) || value.initializer()) return std::nullopt;
    // What comes from outside the graph is handed to it where it is needed, unless that is on both sides.
    if (!value.producer() || &value.graph() != &reader.graph()) {
      const Node* other = wanted == Side::Gpu ? host_reader(value, reader.graph()) : nullptr;
      if (!other) return std::nullopt;
      const bool is_declined = nodes_.on_cpu.contains(other) && !nodes_.on_cpu.at(other).reason.empty();
      return HostCopy{Direction::ToGpu, &value, &reader, is_declined ? other : nullptr};
    }
    const Side found = where_written(value);
    if (found == Side::Unknown || found == wanted) return std::nullopt;
    if (wanted == Side::Gpu) return HostCopy{Direction::ToGpu, &value, &reader, declined_for(value.producer())};
    return HostCopy{Direction::ToHost, &value, &reader, declined_for(&reader)};
  }

  void visit(const ir::Graph& graph) {
    std::unordered_set<const Value*> copied;
    for (const Node& node : graph) {
      note_if_declined(node);
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        if (!node.input(i) || copied.contains(node.input(i))) continue;
        if (const std::optional<HostCopy> copy = copy_for(node, i)) {
          copies_.push_back(*copy);
          copied.insert(copy->value);
        }
      }
      for (const ir::Subgraph& subgraph : node.subgraphs()) visit(*subgraph.graph);
    }
  }

  const Partition& nodes_;
  std::unordered_map<const Node*, const Node*> declined_;
  std::vector<HostCopy> copies_;
};

}  // namespace

Placement place_on_cuda(const ir::Model& model, const Stack& stack, const PlacementSettings& settings) {
  const auto loaded = std::make_shared<LoadedModel>(model, stack.ort);
  if (settings.had_functions) expand_ahead_of_time(*loaded);
  optimize_before_placement(*loaded);
  Partition nodes = partition(*loaded, settings);
  ir::for_each_node(loaded->graph(), [&](Node& node) { slice_in_place_of_range(node, *loaded, nodes); });

  Placement placement{.model = {loaded, &loaded->model()}, .copies = CopyFinder(nodes).find(loaded->graph())};
  for (HostCopy& copy : placement.copies) {
    const Signature::Operand copied{copy.value->dtype(), copy.value->facts.kind};
    copy.takes_type =
        copied.kind != ir::Kind::Tensor || find_kernel(Provider::Cuda, stack.ort, {"MemcpyToHost", 1, {copied}});
  }
  for (const Node& node : loaded->graph()) {
    if (!node.subgraphs().empty()) placement.control_flow.push_back(&node);
  }
  placement.blockers = find_capture_blockers(loaded->graph(), nodes);
  placement.uses_gpu = !nodes.on_gpu.empty();
  placement.on_cpu = std::move(nodes.on_cpu);
  return placement;
}

}  // namespace onnxvet::target
