// With a bias, the provider's GroupQueryAttention takes an unfused kernel, which is three times as slow on a prompt.
// The operator hides the future by itself, so a text without padding needs no bias. An If looks at each call's mask.
#include "ir/ops/attention.h"
#include "ir/ops/axes.h"
#include "passes/attention/rules.h"
#include "passes/attention/sizes.h"
#include "passes/common/broadcasting.h"
#include "target/spec.h"

namespace onnxvet::passes::attention {
namespace {

using ir::DType;
using ir::GroupQueryAttention;

bool is_in_branch_beside_its_twin(const Node& fused) {
  const Node* choice = fused.graph().parent();
  const ir::Graph* other = choice ? choice->subgraph("else_branch") : nullptr;
  return other && other->size() == 1 && other->first()->op == fused.op &&
         other->first()->input(GroupQueryAttention::kQuery) == fused.input(GroupQueryAttention::kQuery);
}

// The Mul that zeroes the results of queries that see no key. Else null.
const Node* gate_behind(const Node& fused) {
  const Node* gate = fused.output()->sole_user();
  const bool fits = gate && gate->is("Mul") && gate->input(0) == fused.output() && gate->input(1)->rank() == 3 &&
                    ir::fixed_size(*gate->input(1), 2) == 1 && broadcasts_into(*gate->input(1), *fused.output());
  return fits ? gate : nullptr;
}

// Whether the bias is not 0 at a key that a query sees, or the gate is not 1. A sum keeps a NaN, which counts too.
const Value* add_is_padded(Patch& patch, const Value* bias, const Value* gate) {
  const Value* past = patch.add("Sub", {add_size(patch, bias, 3), add_size(patch, bias, 2)});
  const Value* seen = patch.add("Trilu", {bias, patch.add_with_axes("Squeeze", past, {0})}, {{"upper", int64_t{0}}});
  const Value* sum = patch.add("ReduceL1", {seen});
  if (gate) {
    const Value* closed = patch.add("Sub", {gate, patch.scalar(gate->dtype(), 1)});
    sum = patch.add("Add", {sum, patch.add("ReduceL1", {closed})});
  }
  return patch.add("Cast", {sum}, {{"to", static_cast<int64_t>(DType::Bool)}});
}

Node& add_twin(ir::Graph& branch, const Node& node, std::vector<Value*> inputs) {
  while (!inputs.back()) inputs.pop_back();
  Node& twin = branch.add_node(node.op, inputs);
  twin.domain = node.domain;
  twin.attributes = node.attributes;
  for (const Value* output : node.outputs()) twin.add_output(output->name + "_" + branch.name);
  return twin;
}

std::vector<Value*> inputs_of(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }
std::vector<Value*> outputs_of(const Node& node) { return {node.outputs().begin(), node.outputs().end()}; }

void write_padded(ir::Graph& branch, const Node& fused, const Node* gate) {
  branch.name = "padded";
  std::vector<Value*> results = outputs_of(add_twin(branch, fused, inputs_of(fused)));
  if (gate) results.front() = add_twin(branch, *gate, {results.front(), gate->input(1)}).output();
  branch.set_outputs(results);
}

void write_unpadded(ir::Graph& branch, const Node& fused) {
  branch.name = "unpadded";
  std::vector<Value*> inputs = inputs_of(fused);
  inputs[GroupQueryAttention::kBias] = nullptr;
  Node& twin = add_twin(branch, fused, inputs);
  if (twin.int_or("local_window_size", -1) < 0) twin.set_attribute("local_window_size", kEndlessWindow);
  branch.set_outputs(outputs_of(twin));
}

Rewrite write_both_forms(const Match& m) {
  const Node& fused = m.root();
  const Value* bias = fused.input(GroupQueryAttention::kBias);
  if (!m.target().on_gpu || fused.output()->dtype() != DType::Float16)
    return decline("only float16 on the GPU gains from it");
  if (!bias || bias->rank() != 4 || bias->constant()) return decline("it has no mask to look at");
  if (m.opset() < 14) return decline("it needs opset 14");
  if (fused.int_or("causal", 1) == 0 || fused.outputs().size() != 3 || !fused.output(1) || !fused.output(2))
    return decline("it is not causal, or gives other outputs than its result and its caches");
  if (is_in_branch_beside_its_twin(fused)) return decline("it is the form for padded texts");
  const Node* gate = gate_behind(fused);
  Patch patch = m.patch();
  const Node& choice = patch.add_node("If", {add_is_padded(patch, bias, gate ? gate->input(1) : nullptr)}, {}, 3);
  write_padded(patch.draft().last()->add_subgraph("then_branch"), fused, gate);
  write_unpadded(patch.draft().last()->add_subgraph("else_branch"), fused);
  patch.infer_draft();
  for (const Value* output : fused.outputs())
    patch.replace(gate && output == fused.output() ? gate->output() : output, choice.output(output->index()));
  return patch;
}

}  // namespace

void add_unpadded_rules(Rules& rules) {
  // It waits for the operator's other rules, and for its type.
  rules.push_back(ort_rule(kUnpaddedRule, "Let GroupQueryAttention skip its mask in the calls that have no padding",
                           Phase::Half, {"com.microsoft.GroupQueryAttention(_, ...)"}, write_both_forms));
  // The If reads its condition on the host, which keeps a session from a CUDA graph.
  rules.back().on_by_default = false;
}

}  // namespace onnxvet::passes::attention
