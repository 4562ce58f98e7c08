#include "commands/check/speed.h"

#include <algorithm>
#include <set>

#include "commands/check/predict.h"
#include "commands/common/hazards.h"
#include "ir/infer/inference.h"
#include "ir/ops/traits.h"
#include "support/text.h"

namespace onnxvet::commands {
namespace {

using ir::Node;
using target::HostCopy;
using target::Placement;
using Kind = Problem::Kind;

constexpr const char* kFixSizes = "Fix the input sizes (optimize --input-shape), so that it is folded.";

class SpeedNotes {
 public:
  SpeedNotes(const Placement& placement, const target::Spec& target) : placement_(placement), target_(target) {}

  Problems write() {
    add_nodes_on_cpu();
    for (const HostCopy& copy : placement_.copies) add_copy(copy);
    add_capture();
    add_dynamic_convolutions();
    return std::move(notes_);
  }

 private:
  const ir::Model& model() const { return *placement_.model; }

  void add(Kind kind, const Node& node, std::string cause, std::string fix) {
    notes_.push_back({.kind = kind,
                      .severity = Finding::Severity::Note,
                      .place = place_of(node),
                      .cause = std::move(cause),
                      .fix = std::move(fix),
                      .evidence = target_.placement_evidence + ", and its default optimizations"});
  }

  void add_nodes_on_cpu() {
    std::set<const Node*> causes;
    for (const HostCopy& copy : placement_.copies) causes.insert(copy.declined);
    ir::for_each_node(*model().graph, [&](const Node& node) {
      const auto on_cpu = placement_.on_cpu.find(&node);
      if (on_cpu == placement_.on_cpu.end() || on_cpu->second.reason.empty()) return;
      if (is_shape_arithmetic(node) && !causes.contains(&node)) return;
      notes_.push_back(
          note_on_missing_kernel(model(), node, {target::Support::Kind::OnCpu, on_cpu->second.reason}, target_));
    });
  }

  void add_copy(const HostCopy& copy) {
    const ir::Value& value = *copy.value;
    const bool to_gpu = copy.direction == HostCopy::Direction::ToGpu;
    const std::string copied =
        text("'{}' ({}) is copied to the {} on each run", value.name, to_string(value.facts), to_gpu ? "GPU" : "host");
    if (!copy.takes_type) {
      const Node& node = copy.declined ? *copy.declined : *copy.reader;
      add(Kind::CannotBeCopied, node,
          text("ONNX Runtime does not load the model: '{}' would have to be copied between host and GPU for this node, "
               "and it has no copy for {}.",
               value.name, name_of(value.dtype())),
          "Keep the value between nodes that run on the GPU, such as QuantizeLinear and DequantizeLinear.");
      notes_.back().severity = Finding::Severity::Error;
    } else if (copy.declined) {
      add(Kind::HostCopy, *copy.declined, text("{}, because this node runs on the CPU.", copied),
          fix_for_missing_kernel(model(), *copy.declined, target_));
    } else if (!value.producer() || &value.graph() != &copy.reader->graph()) {
      add(Kind::HostCopy, *copy.reader, text("{}, because this node reads it there, and another on the host.", copied),
          "Make it a constant, or feed it twice: once for the sizes, and once as data.");
    } else if (to_gpu) {
      add(Kind::HostCopy, *copy.reader,
          text("{}, because it is computed from sizes on the host, and this node reads it as data.", copied),
          fix_for_sizes(value));
    } else {
      add(Kind::HostCopy, *copy.reader,
          text("{}, and the host waits for it, because this node takes that operand from host memory.", copied),
          fix_for_sizes(value));
    }
  }

  // Looks at what the value is computed from, as far back as a Shape.
  static std::string fix_for_sizes(const ir::Value& value) {
    bool by_dynamic_size = false;
    std::set<const ir::Value*> seen{&value};
    for (std::vector<const ir::Value*> pending{&value}; !pending.empty();) {
      const ir::Value& one = *pending.back();
      pending.pop_back();
      if (one.facts.elements && ir::numbers(*one.facts.elements)) continue;
      const Node* producer = one.producer();
      if (one.is_input() || (producer && !producer->subgraphs().empty()))
        return "It depends on the data. If it is the same on every run, export it as a constant.";
      if (!producer) continue;
      if (ir::has_trait(*producer, ir::Trait::ReadsShape)) {
        by_dynamic_size = true;
        continue;
      }
      for (const ir::Value* input : producer->inputs()) {
        if (input && seen.insert(input).second) pending.push_back(input);
      }
    }
    return by_dynamic_size ? kFixSizes : "It is the same on every run, so optimize folds it.";
  }

  void add_capture() {
    for (const Node* node : placement_.control_flow) {
      add(Kind::NoCudaGraph, *node, "A session with enable_cuda_graph is refused, because this node has a subgraph.",
          "If its condition or count follows from sizes, fix those (optimize --input-shape). Else export each branch "
          "as "
          "a model of its own.");
    }
    if (!placement_.copies.empty()) {
      const HostCopy& first = placement_.copies.front();
      const size_t count = placement_.copies.size();
      add(Kind::NoCudaGraph, first.declined ? *first.declined : *first.reader,
          text("A session with enable_cuda_graph is refused, because of {}.",
               count == 1 ? "the host copy here" : text("{} host copies, of which this node causes the first", count)),
          "See the findings host-copy.");
    }
    for (const Placement::Blocker& blocker : placement_.blockers)
      add(Kind::NoCudaGraph, *blocker.node, std::string(blocker.cause), std::string(blocker.fix));
  }

  void add_dynamic_convolutions() {
    std::vector<const Node*> convolutions;
    bool only_batch = true;
    ir::for_each_node(*model().graph, [&](const Node& node) {
      if (!ir::has_trait(node, ir::Trait::Convolution) || placement_.on_cpu.contains(&node)) return;
      const ir::Shape* input = node.input(0) ? node.input(0)->shape() : nullptr;
      if (!input || ir::numbers(*input)) return;
      convolutions.push_back(&node);
      only_batch = only_batch && ir::numbers({input->begin() + 1, input->end()});
    });
    if (convolutions.empty()) return;
    add(Kind::DynamicConvolution, *convolutions.front(),
        text("{} a dynamic {}. For each new one, cuDNN searches for algorithms again: in a text detector that took 641 "
             "ms, against 3.9 ms for a run at the same size.",
             convolutions.size() == 1 ? "This convolution has" : text("{} convolutions have", convolutions.size()),
             only_batch ? "batch" : "size"),
        "Set the provider option cudnn_conv_algo_search to HEURISTIC (100 ms there), and pad the inputs to a few "
        "sizes.");
    notes_.back().evidence = "measured on ONNX Runtime 1.32 with PP-OCRv4's detector";
  }

  const Placement& placement_;
  const target::Spec& target_;
  Problems notes_;
};

}  // namespace

Speed predict_speed(const ir::Model& model, const target::Spec& target) {
  const ir::Model flat = inlined_copy(model);
  ir::Inference(flat).infer_model();
  Problems notes = find_nodes_without_kernel(flat, target);
  // A placement knows better which nodes are left to the CPU.
  const Kind kept = target.place ? Kind::Expanded : Kind::RunsOnCpu;
  std::erase_if(notes, [&](const Problem& note) { return note.kind != kept; });
  if (!target.place) return {std::move(notes), std::nullopt};
  const Placement placement = target.place(flat, target.stack, {.had_functions = !model.functions.empty()});
  append(notes, SpeedNotes(placement, target).write());
  return {std::move(notes), placement.can_be_captured()};
}

}  // namespace onnxvet::commands
