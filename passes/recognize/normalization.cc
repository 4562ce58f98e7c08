// Normalizations, spelled out. Each gets a gain of ones; fuse-linear/norm-affine then absorbs the real one.
#include "passes/common/affine.h"
#include "passes/common/parameters.h"
#include "passes/common/scalars.h"
#include "passes/common/weights.h"
#include "passes/recognize/rules.h"

namespace onnxvet::passes::recognize {
namespace {

using ir::Ints;

constexpr int64_t kLargestGain = 1 << 20;

// The sizes of the axes that `mean` reduces, which must be the last ones.
Checked<Ints> normalized_sizes(const Node& mean, const Value& x) {
  const auto reduction = read_reduce(mean);
  if (!reduction || !x.shape() || reduction->axes.empty()) return Unfit{"the axes are unknown"};
  if (!reduction->keepdims) return Unfit{"the mean drops its axes"};
  const int64_t first = reduction->axes.front();
  if (first + std::ssize(reduction->axes) != x.rank()) return Unfit{"the statistics do not run over the last axes"};
  const auto sizes = ir::numbers(ir::Shape(x.shape()->begin() + first, x.shape()->end()));
  const int64_t count = sizes ? ir::element_count(*sizes).value_or(0) : 0;
  if (count == 0 || count > kLargestGain) return Unfit{"the normalized axes are dynamic, empty or too large"};
  return *sizes;
}

// Whether a Mul follows with a constant of this many elements, which will take the place of the ones.
bool has_gain(const Value& normalized, int64_t count) {
  const Node* next = normalized.sole_user();
  if (!next || !next->is("Mul")) return false;
  const ir::Tensor* gain = next->constant_input(next->input(0) == &normalized ? 1 : 0);
  return gain && gain->count() == count;
}

Rewrite replace_by_norm(const Match& m, std::string_view op, int64_t since) {
  const Value* x = m.value("x");
  if (!is_single_or_half(*x)) return decline(kNotSingleOrHalf);
  if (x->produced_by("DequantizeLinear")) return decline(kQuantized);
  const auto sizes = normalized_sizes(m.node("variance"), *x);
  if (!sizes) return sizes.declined();
  if (m.has("mean")) {
    const auto centered = normalized_sizes(m.node("mean"), *x);
    if (!centered || *centered != *sizes) return decline("the mean and the variance run over different axes");
  }
  const auto epsilon = scalar_beside(m.value("epsilon"), x);
  if (!epsilon || m.root().output()->rank() != x->rank()) return decline("a constant is no single number");
  if (m.opset() < since) return decline(text("{} needs opset {}", op, since));
  const ir::Tensor ones = ir::Tensor::filled(x->dtype(), *sizes, 1);
  if (sizes->size() > 1 && !is_affordable(ones, m.context()) && !has_gain(*m.root().output(), ones.count())) {
    return decline("a gain over all these axes would grow the file");
  }
  Patch patch = m.patch();
  const ir::Attributes attributes{{"axis", -std::ssize(*sizes)}, {"epsilon", static_cast<float>(*epsilon)}};
  return patch.replace(m.root().output(), patch.add(op, {x, patch.constant(ones)}, attributes));
}

Rewrite recognize_layer_norm(const Match& m) { return replace_by_norm(m, "LayerNormalization", 17); }

Rewrite recognize_rms_norm(const Match& m) { return replace_by_norm(m, "RMSNormalization", 23); }

// One number for each group becomes one for each channel.
Checked<ir::Tensor> spread(const Value* parameter, int64_t groups, int64_t channels) {
  const auto values = channel_parameter(parameter, {groups});
  if (!values) return values.unfit();
  std::vector<double> repeated;
  for (const double value : *values) repeated.insert(repeated.end(), static_cast<size_t>(channels / groups), value);
  return finite_tensor(parameter->constant()->dtype(), {channels}, repeated);
}

Rewrite recognize_group_norm(const Match& m) {
  const Value* x = m.value("x");
  const ir::Shape* grouped = m.value("grouped")->shape();
  const ir::Shape* result = m.root().output()->shape();
  if (!is_single_or_half(*x)) return decline(kNotSingleOrHalf);
  if (x->produced_by("DequantizeLinear")) return decline(kQuantized);
  if (x->rank().value_or(0) < 3 || !result || *result != *x->shape()) return decline("the shape is not restored");
  const int64_t channels = (*result)[1].number().value_or(0);
  const int64_t groups = m.tensor("gain").count();
  if (!grouped || grouped->size() < 3 || !((*grouped)[0] == (*result)[0]) || groups == 0 || channels <= 0 ||
      channels > kLargestGain || channels % groups != 0) {
    return decline("the Reshape does not group whole channels");
  }
  if (m.opset() < 21) return decline("GroupNormalization needs opset 21");
  const auto gain = spread(m.value("gain"), groups, channels);
  const auto bias = spread(m.value("bias"), groups, channels);
  if (!gain || !bias) return (gain ? bias : gain).declined();
  Patch patch = m.patch();
  const ir::Attributes attributes{{"num_groups", groups}, {"epsilon", m.node("norm").float_or("epsilon", 1e-5F)}};
  const Value* norm = patch.add("GroupNormalization", {x, patch.constant(*gain), patch.constant(*bias)}, attributes);
  return patch.replace(m.root().output(), norm);
}

// x * (1 / Sqrt(y))  ->  x / Sqrt(y)
Rewrite recognize_division(const Match& m) {
  const Value* root = m.value("root");
  if (m.has("one") && scalar_beside(m.value("one"), root) != 1) return decline("the dividend is not a single 1");
  if (reads_dequantized(m.root())) return decline(kQuantized);
  Patch patch = m.patch();
  return patch.replace(m.root().output(), patch.add("Div", {m.value("x"), root}));
}

// `numerator` over the root of its mean square. It is bound to `name`.
std::vector<std::string> over_deviation(const std::string& numerator, const std::string& name) {
  const std::string square = "{Pow(" + name + ", 2) | Mul(" + name + ", " + name + ")}";
  const std::string sum = "Add(variance:ReduceMean(" + square + ", ...), #epsilon)";
  return {"Div(" + numerator + ", {Sqrt(" + sum + ") | Pow(" + sum + ", 0.5)})",
          "Mul(" + numerator + ", Pow(" + sum + ", -0.5))"};
}

}  // namespace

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
                   .patterns = over_deviation("centered:Sub(x, mean:ReduceMean(x, ...))", "centered"),
                   .rewrite = recognize_layer_norm,
                   .computes = true});
  rules.push_back({.name = "recognize/rms-norm",
                   .summary = "Replace the formula of an RMS normalization by RMSNormalization",
                   .phase = Phase::Recognize,
                   .patterns = over_deviation("x", "x"),
                   .rewrite = recognize_rms_norm,
                   .computes = true});
  rules.push_back({.name = "recognize/group-norm",
                   .summary = "Replace an InstanceNormalization between two Reshapes by GroupNormalization",
                   .phase = Phase::Recognize,
                   .patterns = {"Reshape(norm:InstanceNormalization(grouped:Reshape(x, _), #gain, #bias), _)"},
                   .rewrite = recognize_group_norm,
                   .computes = true});
}

}  // namespace onnxvet::passes::recognize
