// A per-feature scale or shift (a norm's gain, a BatchNormalization) goes into the products that read it.
#include "ir/ops/operands.h"
#include "passes/common/affine.h"
#include "passes/common/dense.h"
#include "passes/common/guards.h"
#include "passes/common/weights.h"
#include "passes/fuse_linear/rules.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_linear {
namespace {

Checked<std::vector<Dense>> read_readers(const Value& value) {
  if (value.is_output() || value.uses().empty()) return Unfit{"it is an output of the graph"};
  std::vector<Dense> readers;
  for (const ir::Use& use : value.uses()) {
    const auto dense = read_dense(*use.node);
    if (!dense) return dense.unfit();
    if (use.index != 0 || use.node->int_or("transA", 0) != 0 || &use.node->graph() != &value.graph() ||
        (!readers.empty() && dense->inputs != readers.front().inputs)) {
      return Unfit{"a reader does not take it as rows of features"};
    }
    readers.push_back(*dense);
  }
  return readers;
}

// The bias of a Gemm, plus what it makes of an input that is `shift` in every row.
Checked<ir::Tensor> shifted_bias(const Dense& dense, const std::vector<double>& shift) {
  const auto old_bias = read_bias(dense);
  if (!old_bias) return old_bias.unfit();
  std::vector<double> bias = *old_bias;
  const ir::Tensor& weight = *dense.weight->constant();
  const double alpha = dense.node->float_or("alpha", 1);
  const int64_t columns = weight.dims()[1];
  for (int64_t row = 0; row < weight.dims()[0]; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const auto [input, output] = dense.transposed ? std::pair(column, row) : std::pair(row, column);
      bias[static_cast<size_t>(output)] +=
          alpha * shift[static_cast<size_t>(input)] * weight.at((row * columns) + column);
    }
  }
  return finite_tensor(dense.dtype(), {dense.outputs}, bias);
}

// (x * scale + shift) @ w + c  ->  x @ (scale * w) + (c + shift @ w), in every reader at once
Rewrite fuse_into_readers(const Match& m) {
  const Value* x = m.value("x");
  const auto readers = read_readers(*m.root().output());
  if (!readers) return readers.declined();
  if (reads_dequantized(m.root())) return decline(kQuantized);
  if (m.target().load_time_fusions.end_by_scaling(*x)) return decline(target::kFusedAtLoad);
  if (ir::size_of(x->dtype()) < 4) return decline("in half precision the unscaled input may overflow the sums");
  const int64_t rank = x->rank().value_or(0);
  const int64_t features = readers->front().inputs;
  if (rank == 0 || !(x->shape()->back() == features)) return decline("the constant may broadcast the input");
  const auto affine = read_affine(m.root(), x, {rank, rank - 1, {features}}, m.opset());
  if (!affine) return affine.declined();
  if (affine->removes_large_offset()) return decline(kLargeOffset);

  Patch patch = m.patch();
  for (const Dense& dense : *readers) {
    Inputs inputs{x, dense.weight, dense.node->input(ir::Gemm::kAddend)};
    ir::Attributes changed;
    const bool becomes_gemm = affine->shifts() && dense.node->is("MatMul");
    if (becomes_gemm && (rank != 2 || why_no_gemm(m, *dense.node)))
      return decline("a MatMul has no bias to take the shift");
    if (affine->shifts()) {
      const auto bias = shifted_bias(dense, affine->shift);
      if (!bias) return bias.declined();
      inputs[ir::Gemm::kAddend] = patch.constant(*bias);
      changed.push_back({"beta", 1.0F});
    }
    const auto weight = scale_inputs(dense, affine->scale, m.context());
    if (!weight) return weight.declined();
    inputs[1] = patch.constant(*weight);
    patch.replace(dense.node->output(), affine->shifts() ? add_gemm(patch, *dense.node, inputs, changed)
                                                         : patch.add_like(*dense.node, inputs).output());
  }
  return patch;
}

}  // namespace

void add_input_scale_rules(Rules& rules) {
  rules.push_back({.name = "fuse-linear/input-scale",
                   .summary = "Fold a per-feature Mul, Div or BatchNormalization into the weights that read it",
                   .phase = Phase::Fuse,
                   .patterns = {"Mul|Div(x, #k)", "BatchNormalization(x, ...)"},
                   .rewrite = unless_rounded(fuse_into_readers),
                   .computes = true});
}

}  // namespace onnxvet::passes::fuse_linear
