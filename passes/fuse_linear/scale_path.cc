#include "passes/fuse_linear/scale_path.h"

#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/common/affine.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"

namespace onnxvet::passes::fuse_linear {
namespace {

using ir::Ints;
using ir::Tensor;

constexpr size_t kLongestPath = 12;
constexpr int64_t kLargestFactor = 1 << 18;
constexpr const char* kNotPerFeature = "the scale is not one number for each output feature of a product";

Tensor with_rank(const Tensor& factor, int64_t rank) {
  Ints dims = factor.dims();
  dims.insert(dims.begin(), static_cast<size_t>(std::max<int64_t>(rank - factor.rank(), 0)), 1);
  return factor.reshaped(std::move(dims));
}

// Each of these turns a factor on a node's output into the factor on its input that has the same effect.

std::optional<Tensor> before_transpose(const Node& node, const Tensor& factor) {
  const auto perm = ir::read_perm(node);
  if (!perm || std::ssize(*perm) != factor.rank()) return std::nullopt;
  return transpose(factor, ir::inverse_perm(*perm));
}

// Over the flattened elements the factor is periodic, and the input's last axes must span that period.
std::optional<Tensor> before_reshape(const Node& node, const Tensor& factor) {
  const ir::Shape* from = node.input(0)->shape();
  const ir::Shape& to = *node.output()->shape();
  if (!from) return std::nullopt;
  const auto first = std::find_if(factor.dims().begin(), factor.dims().end(), [](int64_t size) { return size != 1; });
  const auto varying = ir::numbers(ir::Shape(to.begin() + (first - factor.dims().begin()), to.end()));
  const int64_t period = varying ? ir::element_count(*varying).value_or(0) : 0;
  if (period == 0 || period > kLargestFactor) return std::nullopt;
  Ints dims;
  int64_t span = 1;
  for (auto axis = from->rbegin(); axis != from->rend() && span % period != 0; ++axis) {
    const int64_t size = axis->number().value_or(0);
    if (size <= 0 || size > kLargestFactor / span) return std::nullopt;
    span *= size;
    dims.insert(dims.begin(), size);
  }
  if (span % period != 0) return std::nullopt;
  const Tensor once = broadcast_to(factor.reshaped(Ints(first, factor.dims().end())), *varying).reshaped({period});
  return broadcast_to(once, {span / period, period}).reshaped(std::move(dims));
}

std::optional<Tensor> before_split(const Node& node, size_t scaled, const Tensor& factor) {
  const auto axis = ir::read_axis(node, 0);
  if (!axis || *axis >= factor.rank()) return std::nullopt;
  std::vector<Tensor> parts;
  int64_t total = 0;
  for (const Value* output : node.outputs()) {
    if (!output || output->rank() != factor.rank()) return std::nullopt;
    Ints dims = factor.dims();
    const int64_t size = dims[static_cast<size_t>(*axis)] = (*output->shape())[*axis].number().value_or(0);
    if (size <= 0 || size > kLargestFactor || (total += size * factor.count()) > kLargestFactor) return std::nullopt;
    parts.push_back(output->index() == scaled ? broadcast_to(factor, dims) : Tensor::filled(factor.dtype(), dims, 1));
  }
  return concat(parts, *axis);
}

bool fits(const Tensor& factor, const Value& value) {
  if (factor.rank() > value.rank().value_or(0)) return false;
  return factor.rank() == 0 || std::equal(factor.dims().rbegin(), factor.dims().rend(), value.shape()->rbegin(),
                                          [](int64_t size, const ir::Dim& dim) { return size == 1 || dim == size; });
}

std::optional<Tensor> factor_before(const Value& output, const Tensor& factor) {
  const Node& node = *output.producer();
  if (!node.input(0) || !output.rank() || !fits(factor, output)) return std::nullopt;
  const Tensor full = with_rank(factor, *output.rank());
  if (node.is("Split")) return before_split(node, output.index(), full);
  if (factor.count() == 1) return factor.reshaped({});
  return node.is("Transpose") ? before_transpose(node, full) : before_reshape(node, full);
}

// The input of an Add that is a product, if the other one is a constant.
std::optional<size_t> biased_input(const Node& add) {
  for (size_t side = 0; side < 2; ++side) {
    if (add.constant_input(1 - side) && add.input(side) && add.input(side)->produced_by("MatMul")) return side;
  }
  return std::nullopt;
}

bool has_one_reader(const Value& value) { return value.sole_user() && value.uses().size() == 1; }

Checked<Tensor> scaled_bias(const Checked<std::vector<double>>& terms, const ScalePath& path) {
  if (!terms) return terms.unfit();
  const Affine scale{path.factors, path.shifts.empty() ? std::vector<double>(path.factors.size()) : path.shifts};
  return finite_tensor(path.dense.dtype(), {path.dense.outputs}, scale.apply(*terms));
}

Checked<const Value*> scale_dense(const ScalePath& path, Patch& patch, const Context& context) {
  const Node& node = *path.dense.node;
  Inputs inputs(node.inputs().begin(), node.inputs().end());
  ir::Attributes changed;
  const bool has_add = !path.steps.empty() && path.steps.back().node->is("Add");
  const Value* bias = nullptr;
  if (node.input(ir::Gemm::kAddend) || (!path.shifts.empty() && !has_add)) {
    const auto terms = scaled_bias(read_bias(path.dense), path);
    if (!terms) return terms.unfit();
    bias = patch.constant(*terms);
  }
  if (bias && node.is("Gemm")) {
    inputs = {node.input(0), nullptr, bias};
    changed.push_back({"beta", 1.0F});
  }
  const auto weight = scale_outputs(path.dense, path.factors, context);
  if (!weight) return weight.unfit();
  inputs[1] = patch.constant(*weight);
  const Value* product = patch.add_like(node, inputs, changed).output();
  return bias && node.is("MatMul") ? patch.add("Add", {product, bias}) : product;
}

}  // namespace

// Walks back to the product, and undoes each move on the factor as it goes: a Transpose permutes it, a view reshapes
// it, and a Split fills it up with ones. At the product it must vary along the features alone.
Checked<ScalePath> trace_scale(const Value* value, Tensor factor) {
  if (!fits(factor, *value)) return Unfit{"the constant may broadcast the other operand"};
  std::vector<ScalePath::Step> steps;
  while (true) {
    const Node* node = value->producer();
    if (!node || steps.size() > kLongestPath) return Unfit{"no product with a constant weight lies before it"};
    if (!has_one_reader(*value)) return Unfit{"the unscaled value has other readers"};
    size_t input = 0;
    if (ir::has_trait(*node, ir::Trait::View) || ir::is_any(*node, "Transpose|Split")) {
      auto before = factor_before(*value, factor);
      if (!before) return Unfit{kNotPerFeature};
      factor = std::move(*before);
    } else if (const auto side = node->is("Add") ? biased_input(*node) : std::nullopt) {
      input = *side;
    } else {
      break;
    }
    steps.push_back({node, input, value->index()});
    value = node->input(input);
  }
  const auto dense = read_dense(*value->producer());
  if (!dense) return dense.unfit();
  if (!fits(factor, *value)) return Unfit{kNotPerFeature};
  const int64_t rank = std::max<int64_t>(value->rank().value_or(1), 1);
  const auto factors = per_channel(factor, {rank, rank - 1, {dense->outputs}});
  if (!factors) return Unfit{kNotPerFeature};
  return ScalePath{std::move(steps), *dense, *factors};
}

Checked<const Value*> apply_scale(const ScalePath& path, Patch& patch, const Context& context) {
  const auto product = scale_dense(path, patch, context);
  if (!product) return product;
  const Value* value = *product;
  for (auto step = path.steps.rbegin(); step != path.steps.rend(); ++step) {
    const Node& node = *step->node;
    Inputs inputs(node.inputs().begin(), node.inputs().end());
    inputs[step->input] = value;
    if (node.is("Add")) {
      const int64_t rank = std::max<int64_t>(value->rank().value_or(1), 1);
      const Tensor& stored = *node.constant_input(1 - step->input);
      const auto bias = scaled_bias(per_channel(stored, {rank, rank - 1, {path.dense.outputs}}), path);
      if (!bias) return bias.unfit();
      inputs[1 - step->input] = patch.constant(*bias);
    }
    const Node& copy = patch.add_like(node, inputs);
    for (const Value* other : node.outputs()) {
      if (other && other->index() != step->output && other->is_used())
        patch.replace(other, copy.output(other->index()));
    }
    value = copy.output(step->output);
  }
  return value;
}

}  // namespace onnxvet::passes::fuse_linear
