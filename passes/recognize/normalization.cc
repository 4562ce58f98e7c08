// Normalizations, spelled out. Each gets a gain of ones; fuse-linear/norm-affine then absorbs the real one.
#include "passes/recognize/normalization.h"

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "passes/common/affine.h"
#include "passes/common/scalars.h"
#include "passes/common/weights.h"
#include "passes/recognize/rules.h"

namespace onnxvet::passes::recognize {
namespace {

using ir::Ints;

constexpr int64_t kLargestGain = 1 << 20;
constexpr int64_t kRmsNormOpset = 23;
// Before it, GroupNormalization has a gain for each group.
constexpr int64_t kChannelGainOpset = 21;

// tf2onnx writes a mean over all axes but the first two as a GlobalAveragePool.
std::optional<ir::Reduction> read_mean(const Node& mean) {
  if (mean.is("ReduceMean")) return ir::read_reduce(mean);
  Ints axes = ir::first_numbers(ir::input_rank(mean).value_or(0));
  std::erase_if(axes, [](int64_t axis) { return axis < 2; });
  return ir::Reduction{axes, true};
}

// The sizes of the axes that `mean` reduces, which must be the last ones.
Checked<Ints> normalized_sizes(const Node& mean, const Value& x) {
  const auto reduction = read_mean(mean);
  if (!reduction || !x.shape() || reduction->axes.empty()) return Unfit{"the axes are unknown"};
  if (!reduction->keepdims) return Unfit{"the mean drops its axes"};
  const int64_t first = reduction->axes.front();
  if (first + std::ssize(reduction->axes) != x.rank()) return Unfit{"the statistics do not run over the last axes"};
  const auto sizes = ir::numbers(ir::Shape(x.shape()->begin() + first, x.shape()->end()));
  const int64_t count = sizes ? ir::element_count(*sizes).value_or(0) : 0;
  if (count == 0 || count > kLargestGain) return Unfit{"the normalized axes are dynamic, empty or too large"};
  return *sizes;
}

// Whether the result is scaled by a constant of this many elements, which will take the place of the ones.
bool has_gain(const Match& m, int64_t count) {
  const Value* normalized = m.root().output();
  const Node* next = normalized->sole_user();
  const Value* gain = m.value("gain");
  if (!gain && next && next->is("Mul")) gain = next->input(next->input(0) == normalized ? 1 : 0);
  return gain && gain->constant() && gain->constant()->count() == count;
}

// (x - mean) / Sqrt(variance + epsilon) * gain + bias  ->  norm(x, ones) * gain + bias
Rewrite replace_by_norm(const Match& m, std::string_view op, int64_t since) {
  const Value* x = m.value("x");
  const auto formula = read_norm_formula(m);
  if (!formula) return formula.declined();
  const Ints& sizes = formula->sizes;
  if (m.opset() < since) return decline(text("{} needs opset {}", op, since));
  const ir::Tensor ones = ir::Tensor::filled(x->dtype(), sizes, 1);
  if (sizes.size() > 1 && !is_affordable(ones, m.context()) && !has_gain(m, ones.count())) {
    return decline("a gain over all these axes would grow the file");
  }
  Patch patch = m.patch();
  const ir::Attributes attributes{{"axis", -std::ssize(sizes)}, {"epsilon", formula->epsilon}};
  const Value* result = patch.add(op, {x, patch.constant(ones)}, attributes);
  if (m.has("gain")) result = patch.add("Mul", {result, m.value("gain")});
  if (m.has("bias")) result = patch.add("Add", {result, m.value("bias")});
  return patch.replace(m.root().output(), result);
}

Rewrite recognize_layer_norm(const Match& m) { return replace_by_norm(m, "LayerNormalization", 17); }

Rewrite recognize_rms_norm(const Match& m) { return replace_by_norm(m, "RMSNormalization", kRmsNormOpset); }

// One number for each group, or for each channel, becomes one for each channel.
Checked<std::vector<double>> spread(const Value* parameter, int64_t count, int64_t channels) {
  const auto values = channel_parameter(parameter, {count});
  if (!values) return values.unfit();
  std::vector<double> repeated;
  for (const double value : *values) repeated.insert(repeated.end(), static_cast<size_t>(channels / count), value);
  return repeated;
}

// Reshape(InstanceNormalization(Reshape(x, [batch, groups, -1])))  ->  GroupNormalization(x)
Rewrite recognize_group_norm(const Match& m) {
  const auto found = read_group_norm(m);
  if (!found) return found.declined();
  if (m.opset() < kChannelGainOpset) return decline("GroupNormalization needs opset 21");
  const Value* x = m.value("x");
  const auto gain = finite_tensor(x->dtype(), {std::ssize(found->gain)}, found->gain);
  const auto bias = finite_tensor(x->dtype(), {std::ssize(found->bias)}, found->bias);
  if (!gain || !bias) return (gain ? bias : gain).declined();
  Patch patch = m.patch();
  const ir::Attributes attributes{{"num_groups", found->groups}, {"epsilon", found->epsilon}};
  const Value* norm = patch.add("GroupNormalization", {x, patch.constant(*gain), patch.constant(*bias)}, attributes);
  return patch.replace(m.root().output(), norm);
}

// x * (1 / Sqrt(y))  ->  x / Sqrt(y)
Rewrite recognize_division(const Match& m) {
  const Value* root = m.value("root");
  if (m.has("one") && scalar_beside(m.value("one"), root) != 1) return decline("the dividend is not a single 1");
  if (reads_dequantized(m.root())) return decline(kQuantized);
  // ONNX Runtime would fuse what is left spelled out: in float64 it loses epsilon, and in float16 it fails to load.
  if (root->dtype() != ir::DType::Float32 && (root->dtype() != ir::DType::Float16 || m.opset() < kRmsNormOpset)) {
    return decline("runtimes mistake a spelled-out normalization of this type");
  }
  Patch patch = m.patch();
  return patch.replace(m.root().output(), patch.add("Div", {m.value("x"), root}));
}

std::string mean_of(const std::string& operand) { return "ReduceMean|GlobalAveragePool(" + operand + ", ...)"; }

// The mean square plus epsilon. `first` is the pattern of the value where it first appears, and binds `name`.
std::string guarded_variance(const std::string& first, const std::string& name) {
  return "Add(variance:" + mean_of("{Pow(" + first + ", 2) | Mul(" + first + ", " + name + ")}") + ", #epsilon)";
}

// `numerator` over the root of its mean square, with or without a gain on the way. It is bound to `name`.
std::vector<std::string> over_deviation(const std::string& numerator, const std::string& name) {
  const std::string sum = guarded_variance(name, name);
  const std::string root = "{Sqrt(" + sum + ") | Pow(" + sum + ", 0.5)}";
  return {"Div({" + numerator + " | Mul(" + numerator + ", gain)}, " + root + ")",
          "Mul(" + numerator + ", {Pow(" + sum + ", -0.5) | Div(gain, " + root + ")})"};
}

}  // namespace

std::vector<std::string> layer_norm_patterns() {
  const std::string centered = "centered:Sub(x, mean:" + mean_of("x") + ")";
  std::vector<std::string> patterns = over_deviation(centered, "centered");
  // TensorFlow multiplies it out: x * factor + (bias - mean * factor).
  const std::string root = "Sqrt(" + guarded_variance(centered, "centered") + ")";
  patterns.push_back("Add(Mul(x, factor:{Div(gain, " + root + ") | Reciprocal(" + root +
                     ")}), {Sub(bias, Mul(mean, factor)) | Mul(Neg(mean), factor)})");
  return patterns;
}

std::vector<std::string> rms_norm_patterns() { return over_deviation("x", "x"); }

Checked<NormFormula> read_norm_formula(const Match& m) {
  const Value* x = m.value("x");
  if (!is_single_or_half(*x)) return Unfit{kNotSingleOrHalf};
  if (x->produced_by("DequantizeLinear")) return Unfit{kQuantized};
  const auto sizes = normalized_sizes(m.node("variance"), *x);
  if (!sizes) return sizes.unfit();
  if (m.has("mean")) {
    const auto centered = normalized_sizes(m.node("mean"), *x);
    if (!centered || *centered != *sizes) return Unfit{"the mean and the variance run over different axes"};
  }
  const auto epsilon = scalar_beside(m.value("epsilon"), x);
  if (!epsilon || m.root().output()->rank() != x->rank()) return Unfit{"a constant is no single number"};
  return NormFormula{*sizes, static_cast<float>(*epsilon)};
}

Checked<GroupNorm> read_group_norm(const Match& m) {
  const Value* x = m.value("x");
  const ir::Shape* result = m.root().output()->shape();
  if (!is_single_or_half(*x)) return Unfit{kNotSingleOrHalf};
  if (x->produced_by("DequantizeLinear")) return Unfit{kQuantized};
  if (x->rank().value_or(0) < 3 || !result || *result != *x->shape()) return Unfit{"the shape is not restored"};
  const bool is_spelled_out = m.has("grouped");
  const Node& norm = is_spelled_out ? m.node("norm") : m.root();
  const int64_t channels = (*result)[1].number().value_or(0);
  const int64_t groups = is_spelled_out ? m.tensor("gain").count() : norm.int_or("num_groups", 0);
  const ir::Shape* grouped = is_spelled_out ? m.value("grouped")->shape() : result;
  if (!grouped || grouped->size() < 3 || !((*grouped)[0] == (*result)[0]) || groups <= 0 || channels <= 0 ||
      channels > kLargestGain || channels % groups != 0) {
    return Unfit{"the Reshape does not group whole channels"};
  }
  const int64_t count = is_spelled_out || m.opset() < kChannelGainOpset ? groups : channels;
  const auto gain = spread(m.value("gain"), count, channels);
  const auto bias = spread(m.value("bias"), count, channels);
  if (!gain || !bias) return (gain ? bias : gain).unfit();
  return GroupNorm{groups, norm.float_or("epsilon", 1e-5F), *gain, *bias};
}

void add_normalization_rules(Rules& rules) {
  rules.push_back({.name = "recognize/rsqrt",
                   .summary = "Replace a Mul by the reciprocal of a square root by a Div",
                   .phase = Phase::Recognize,
                   .patterns = {"Mul(x, {Reciprocal(root:&Sqrt(_)) | Div(#one, root:&Sqrt(_))})"},
                   .rewrite = recognize_division,
                   .computes = true});
  rules.push_back({.name = "recognize/layer-norm",
                   .summary = "Replace the formula of a layer normalization by LayerNormalization",
                   .phase = Phase::Recognize,
                   .patterns = layer_norm_patterns(),
                   .rewrite = recognize_layer_norm,
                   .computes = true});
  rules.push_back({.name = "recognize/rms-norm",
                   .summary = "Replace the formula of an RMS normalization by RMSNormalization",
                   .phase = Phase::Recognize,
                   .patterns = rms_norm_patterns(),
                   .rewrite = recognize_rms_norm,
                   .computes = true});
  rules.push_back({.name = "recognize/group-norm",
                   .summary = "Replace an InstanceNormalization between two Reshapes by GroupNormalization",
                   .phase = Phase::Recognize,
                   .patterns = {kGroupNormPattern},
                   .rewrite = recognize_group_norm,
                   .computes = true});
}

}  // namespace onnxvet::passes::recognize
