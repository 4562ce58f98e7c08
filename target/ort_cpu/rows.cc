// What the CPU provider does not take.

#include "ir/ops/operands.h"
#include "target/ort/attention_rows.h"
#include "target/ort/conv_rows.h"
#include "target/ort/topk_rows.h"
#include "target/ort/transformer_rows.h"
#include "target/ort_cpu/spec.h"

namespace onnxvet::target {
namespace {

Condition addend_has_other_shape(const Site& site) { return addend_misfits(site, unequal); }

// The CPU provider's NCHWc layout is for 2-D convolutions whose weight is stored, or becomes so when the provider folds
// constants. Which numbers of channels it takes depends on the processor.
Condition addend_meets_blocked_layout(const Site& site) {
  const ir::Value* weight = site.node.input(ir::Conv::kWeight);
  return site.node.input(ir::FusedConv::kAddend) && site.rank(ir::Conv::kWeight) == 4 &&
         (!weight->is_input() || weight->initializer());
}

Condition has_no_batch(const Site& site) { return site.rank() == 3 ? is_zero((*site.shape(0))[1]) : false; }

std::vector<Constraint> all_rows() {
  std::vector<Constraint> rows = {
      {.id = "cpu-fusedconv-addend-shape",
       .operators = kFused,
       .broken = addend_has_other_shape,
       .cause = "The CPU provider's FusedConv does not broadcast its addend",
       .symptom = "output and sum shape must match",
       .fix = kUnfuse},
      {.id = "cpu-fusedconv-addend-layout",
       .operators = kFused,
       .broken = addend_meets_blocked_layout,
       .cause = "With its default optimizations on x86, release 1.26 of the CPU provider moves a FusedConv to "
                "a blocked layout, but not its addend; 1.30 gets it right",
       .symptom = "Wrong values",
       .fix = "Write it as separate nodes, which the provider fuses correctly by itself.",
       .effect = Constraint::Effect::WrongValues,
       .ort = {.last = {1, 29}},
       .measured_on = {{1, 26}}},
      {.id = "cpu-lstm-no-batch",
       .operators = "LSTM|GRU",
       .broken = has_no_batch,
       .cause = "The CPU provider aborts on a batch of 0",
       .symptom = "Aborted",
       .fix = "Skip the node when the batch is empty."},
      {.id = "cpu-topk-empty",
       .operators = "TopK",
       .broken = topk_has_no_rows,
       .cause = "The CPU provider divides by the number of rows, and there are none",
       .symptom = "Floating point exception",
       .fix = "Use ONNX Runtime 1.31 or later, or skip the node with an If when its input is empty.",
       .ort = {.last = {1, 30}},
       .measured_on = {{1, 30}}},
      {.id = "cpu-attention-one-query",
       .operators = "Attention",
       .broken = has_one_causal_query,
       .cause = "With one causal query and no cache, the CPU provider sees all keys, where ONNX lets it see the first",
       .symptom = "Wrong values",
       .fix = kDropCausal,
       .effect = Constraint::Effect::WrongValues,
       .ort = {{1, 23}, {1, 27}},
       .measured_on = {{1, 27}}},
      {.id = "cpu-attention-window",
       .operators = "Attention",
       .broken = has_window_attribute,
       .cause = kWindowsAreUnknown,
       .symptom = "Unrecognized attribute",
       .fix = kWindowAsMask,
       .ort = kWithoutWindows,
       .measured_on = {{1, 31}}},
      {.id = "cpu-attention-empty",
       .operators = "Attention",
       .broken = attention_has_empty_operand,
       .cause = "The CPU provider takes no empty batch or sequence",
       .symptom = "must be greater than 0",
       .fix = kSkipEmptyAttention},
      {.id = "cpu-gqa-empty",
       .operators = "com.microsoft.GroupQueryAttention",
       .broken = [](const Site& site) { return is_empty(site.node.input(0)); },
       .cause = "The CPU provider divides by zero on an empty batch",
       .symptom = "Floating point exception",
       .fix = "Skip the model for an empty input. Where optimize made this node, --disable attention/grouped-query."},
  };
  for (Constraint& row : old_attention_rows(false)) rows.push_back(std::move(row));
  return rows;
}

}  // namespace

const ConstraintSet& ort_cpu_constraints() {
  static const ConstraintSet set{all_rows(), "measured on ONNX Runtime " + to_string(kMeasuredCpuOrt), kMeasuredCpuOrt};
  return set;
}

}  // namespace onnxvet::target
