// A decoder's mask costs dozens of launches to prepare, a Mul in each layer, and a slow kernel. A text without padding
// needs none of that, since the kernels hide the future by themselves. So one If picks between two copies of the
// graph, which share their weights.
#include <algorithm>
#include <unordered_set>

#include "ir/copy.h"
#include "ir/ops/attention.h"
#include "passes/attention/level_reader.h"
#include "passes/attention/rules.h"
#include "passes/attention/sizes.h"
#include "passes/common/broadcasting.h"
#include "passes/common/builders.h"
#include "target/spec.h"

namespace onnxvet::passes::attention {
namespace {

using ir::DType;
using ir::GroupQueryAttention;
using ir::MultiHeadAttention;

constexpr const char* kPadded = "padded";
constexpr const char* kUnpadded = "unpadded";

bool is_grouped(const Node& node) { return node.is(ir::kMicrosoftDomain, "GroupQueryAttention"); }

size_t bias_index(const Node& fused) {
  return is_grouped(fused) ? GroupQueryAttention::kBias : MultiHeadAttention::kBias;
}

// The bias of an attention that has a cache and can hide the future. Else null.
const Value* bias_of(const Node& node) {
  const bool fits = is_grouped(node) ? node.int_or("causal", 1) != 0 && !node.output(GroupQueryAttention::Out::kScores)
                                     : node.is(ir::kMicrosoftDomain, "MultiHeadAttention") &&
                                           node.input(MultiHeadAttention::kPastKey) &&
                                           !node.input(MultiHeadAttention::kPastLength) &&
                                           !node.output(MultiHeadAttention::Out::kScores);
  const Value* bias = fits ? node.input(bias_index(node)) : nullptr;
  return bias && bias->rank() == 4 ? bias : nullptr;
}

// What does nothing while `masks` hold only ones.
struct Spare {
  std::unordered_set<const Node*> biased;
  std::unordered_set<const Node*> gates;
  std::vector<const Value*> masks;
  bool rests_on_names = false;
};

class SpareFinder {
 public:
  explicit SpareFinder(const ir::Model& model) : model_(model) {}

  void look_at(const Node& fused) {
    const Value* bias = bias_of(fused);
    const Value* query = fused.input(MultiHeadAttention::kQuery);
    const Value* keys = fused.output(MultiHeadAttention::Out::kPresentKey);
    if (!bias || query->rank() != 3 || !keys || keys->rank() != 4) return;
    const LevelReader::Lengths lengths{(*query->shape())[1], (*keys->shape())[2], true};
    const Levels levels = read(bias, lengths);
    if (!levels[Levels::Real].are_all(0) || (!is_grouped(fused) && !levels[Levels::Future].are_hidden())) return;
    spare_.biased.insert(&fused);
    for (const Node* gate : {query->producer(), fused.output()->sole_user()}) {
      if (!is_gate(gate) || !read(gate->input(1), lengths).all().are_all(1)) continue;
      spare_.gates.insert(gate);
      spare_.rests_on_names |= !broadcasts_into(*gate->input(1), *gate->input(0));
    }
  }

  Spare finish() && { return std::move(spare_); }

 private:
  bool is_gate(const Node* node) const {
    if (!node || !node->is("Mul") || node->input(0)->rank() != 3 || !node->output()->shape()) return false;
    const auto agree = [&](const ir::Dim& a, const ir::Dim& b) { return agree_by_name(model_, a, b); };
    return std::ranges::equal(*node->input(0)->shape(), *node->output()->shape(), agree);
  }

  Levels read(const Value* value, const LevelReader::Lengths& lengths) {
    LevelReader reader(model_, lengths, LevelReader::Masks::Full);
    Levels levels = reader.read(value);
    spare_.rests_on_names |= !reader.future_is_proven();
    for (const Value* mask : reader.full_masks()) {
      if (std::ranges::count(spare_.masks, mask) == 0) spare_.masks.push_back(mask);
    }
    return levels;
  }

  const ir::Model& model_;
  Spare spare_;
};

// By a sum, the one reduction that the provider does not leave to cuDNN.
const Value* add_is_padded(Patch& patch, const std::vector<const Value*>& masks) {
  const Value* count = nullptr;
  for (const Value* mask : masks) {
    const Value* is_one = patch.add("Equal", {add_cast(patch, mask, DType::Int64), patch.scalar(DType::Int64, 1)});
    const Value* others =
        patch.add("Where", {is_one, patch.scalar(DType::Float32, 0), patch.scalar(DType::Float32, 1)});
    const Value* own = patch.add("ReduceSum", {others});
    count = count ? patch.add("Add", {count, own}) : own;
  }
  return add_cast(patch, count, DType::Bool);
}

void drop_bias(Node& fused) {
  std::vector<Value*> inputs(fused.inputs().begin(), fused.inputs().end());
  inputs[bias_index(fused)] = nullptr;
  while (!inputs.back()) inputs.pop_back();
  fused.set_inputs(inputs);
  if (!is_grouped(fused)) {
    fused.set_attribute("unidirectional", int64_t{1});
  } else if (fused.int_or("local_window_size", -1) < 0) {
    fused.set_attribute("local_window_size", kEndlessWindow);
  }
}

// What it leaves unread goes with the next sweep.
void write_branch(const ir::Graph& graph, const std::vector<Value*>& results, const Spare& spare, ir::Graph& branch) {
  ir::ValueMap copies;
  for (const Node& node : graph) {
    Node& copy = ir::copy_node(node, branch, copies);
    if (spare.biased.contains(&node)) drop_bias(copy);
    if (!spare.gates.contains(&node)) continue;
    copy.op = "Identity";
    copy.set_inputs(std::array{copy.input(0)});
  }
  for (const Value* result : results) branch.add_output(copies.at(result));
}

std::vector<Value*> computed_outputs(const ir::Graph& graph) {
  std::vector<Value*> results;
  for (Value* output : graph.outputs()) {
    if (output->producer() && &output->graph() == &graph && std::ranges::count(results, output) == 0)
      results.push_back(output);
  }
  return results;
}

Rewrite write_both_forms(const ir::Graph& graph, Context& context) {
  if (!context.target().on_gpu) return decline("only the GPU gains from it");
  if (graph.parent() && (graph.name == kPadded || graph.name == kUnpadded))
    return decline("it is one of the two forms");
  SpareFinder finder(context.model());
  for (const Node& node : graph) finder.look_at(node);
  const Spare spare = std::move(finder).finish();
  if (spare.biased.empty() || spare.masks.empty())
    return decline("no attention with a cache has a mask that hides just padding and the future");

  const std::vector<Value*> results = computed_outputs(graph);
  Patch patch(context, graph);
  if (spare.rests_on_names) patch.assume("The axes of a decoder's inputs that have one name have one length");
  const Node& choice = patch.add_node("If", {add_is_padded(patch, spare.masks)}, {}, results.size());
  ir::Graph& padded = patch.draft().last()->add_subgraph("then_branch");
  ir::Graph& unpadded = patch.draft().last()->add_subgraph("else_branch");
  padded.name = kPadded;
  unpadded.name = kUnpadded;
  write_branch(graph, results, {}, padded);
  write_branch(graph, results, spare, unpadded);
  patch.infer_draft();
  for (size_t i = 0; i < results.size(); ++i) patch.replace(results[i], choice.output(i));
  return patch;
}

}  // namespace

void add_unpadded_rules(Rules& rules) {
  // Off, since the If reads its condition on the host, which keeps a session from a CUDA graph.
  rules.push_back({.name = kUnpaddedRule,
                   .summary = "Let a decoder skip its mask in the calls that have no padding",
                   .phase = Phase::Branches,
                   .rewrite_graph = write_both_forms,
                   .domain = ir::kMicrosoftDomain,
                   .on_by_default = false});
}

}  // namespace onnxvet::passes::attention
