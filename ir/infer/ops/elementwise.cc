// Operators whose output has the shape of an input, or of their inputs broadcast.
#include <algorithm>

#include "ir/infer/elements.h"
#include "ir/infer/operators.h"
#include "ir/ops/channels_last.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"

namespace onnxvet::ir {
namespace {

Dim is_less(const Dim& a, const Dim& b) {
  return provably_at_most(a + 1, b) ? Dim(1) : select(maximum(b - a, 0), 1, 0);
}

Dim negation(const Dim& truth) { return select(truth, 0, 1); }

std::optional<Dim> power(const Dim& base, const Dim& exponent) {
  constexpr int64_t kMaxExponent = 4;
  const int64_t count = exponent.number().value_or(-1);
  if (count < 0 || count > kMaxExponent) return std::nullopt;
  return product(Dims(static_cast<size_t>(count), base));
}

std::optional<Dim> compute(const Node& node, const Dim& a, const Dim& b) {
  const std::string& op = node.op;
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul" || op == "And") return a * b;
  if (op == "Min") return minimum(a, b);
  if (op == "Max" || op == "Or") return maximum(a, b);
  if (op == "Xor") return select(a - b, 1, 0);
  if (op == "Equal") return negation(a - b);
  if (op == "Less") return is_less(a, b);
  if (op == "Greater") return is_less(b, a);
  if (op == "LessOrEqual") return negation(is_less(b, a));
  if (op == "GreaterOrEqual") return negation(is_less(a, b));
  if (op == "Pow") return power(a, b);
  if (b == 0 || (op != "Div" && op != "Mod")) return std::nullopt;
  if (op == "Div") return truncating_divide(a, b);
  return a - (b * (node.int_or("fmod", 0) != 0 ? truncating_divide(a, b) : floor_divide(a, b)));
}

std::optional<Dims> combine_elements(const Site& site, const Shape& shape) {
  std::optional<Dims> result = broadcast_elements(site.facts(0), shape);
  for (size_t input = 1; result && input < site.input_count(); ++input) {
    const std::optional<Dims> other = broadcast_elements(site.facts(input), shape);
    if (!other) return std::nullopt;
    for (size_t index = 0; index < result->size(); ++index) {
      const std::optional<Dim> element = compute(site.node(), (*result)[index], (*other)[index]);
      if (!element) return std::nullopt;
      (*result)[index] = *element;
    }
  }
  return result;
}

// False where a rank is unknown.
bool set_broadcast_shape(Site& site) {
  for (size_t input = 0; input < std::max<size_t>(site.input_count(), 1); ++input) {
    if (!site.facts(input).shape) return false;
  }
  Shape shape = site.shape(0);
  for (size_t input = 1; input < site.input_count(); ++input) shape = site.broadcast(shape, site.shape(input));
  site.set_shape(std::move(shape));
  return site.result().shape.has_value();
}

void broadcast_inputs(Site& site) {
  // Before opset 7 the second input was aligned with the first in other ways.
  if (site.opset() < 7 && site.node().domain.empty()) return same_shape(site);
  if (set_broadcast_shape(site)) site.set_elements(combine_elements(site, *site.result().shape));
}

void arithmetic(Site& site) {
  if (site.dtype(0) == DType::Undefined && site.node().op != "Pow") site.set_type(site.dtype(1));
  broadcast_inputs(site);
}

void comparison(Site& site) {
  site.set_type(DType::Bool);
  broadcast_inputs(site);
}

// ONNX demands equal shapes, but a runtime that expands the operator lets them broadcast.
void gate(Site& site) {
  if (!set_broadcast_shape(site) || site.shape(0).size() != site.shape(1).size()) return;
  for (size_t axis = 0; axis < site.shape(0).size(); ++axis)
    site.expect_equal(site.shape(0)[axis], site.shape(1)[axis]);
}

void where(Site& site) {
  site.set_type(site.dtype(site.dtype(Where::kIfTrue) == DType::Undefined ? Where::kIfFalse : Where::kIfTrue));
  if (!set_broadcast_shape(site)) return;
  const Shape& shape = *site.result().shape;
  std::optional<Dims> result = broadcast_elements(site.facts(Where::kCondition), shape);
  const std::optional<Dims> chosen = broadcast_elements(site.facts(Where::kIfTrue), shape);
  const std::optional<Dims> other = broadcast_elements(site.facts(Where::kIfFalse), shape);
  if (!result || !chosen || !other) return;
  for (size_t index = 0; index < result->size(); ++index) {
    (*result)[index] = select((*result)[index], (*chosen)[index], (*other)[index]);
  }
  site.set_elements(std::move(result));
}

void map_elements(Site& site, const std::function<Dim(const Dim&)>& map) {
  same_shape(site);
  if (!site.elements(0)) return;
  Dims result = *site.elements(0);
  for (Dim& element : result) element = map(element);
  site.set_elements(std::move(result));
}

void cast_to(Site& site, DType dtype) {
  site.set_type(dtype);
  map_elements(site, [&](const Dim& element) { return dtype == DType::Bool ? select(element, 1, 0) : element; });
  if (!is_float(site.dtype(0)) || !is_integer(dtype)) return;
  if (const std::optional<std::vector<Ratio>> ratios = float_elements(*site.node().input(0))) {
    Dims result;
    for (const Ratio& ratio : *ratios) result.push_back(truncating_divide(ratio.numerator, ratio.denominator));
    site.set_elements(std::move(result));
  }
}

void clip(Site& site) {
  const std::optional<Dim> low = site.has(Clip::kMin) ? site.scalar(Clip::kMin) : Dim(INT64_MIN);
  const std::optional<Dim> high = site.has(Clip::kMax) ? site.scalar(Clip::kMax) : Dim(INT64_MAX);
  if (!low || !high || site.opset() < 11) return same_shape(site);
  map_elements(site, [&](const Dim& element) { return minimum(maximum(element, *low), *high); });
}

void dropout(Site& site) {
  site.set_type(site.opset() < 10 ? site.dtype(0) : DType::Bool, 1);
  site.set_shape(site.shape(0));
  site.set_shape(site.shape(0), 1);
}

void typed_like(Site& site, DType dtype) {
  site.set_type(dtype);
  same_shape(site);
}

void quantize(Site& site) {
  typed_like(site,
             type_attribute(site.node(), "output_dtype",
                            site.has(Quantization::kZeroPoint) ? site.dtype(Quantization::kZeroPoint) : DType::UInt8));
}

void quantize_dynamically(Site& site) {
  typed_like(site, DType::UInt8);
  site.set_type(DType::Float32, 1);
  site.set_shape({}, 1);
  site.set_type(DType::UInt8, 2);
  site.set_shape({}, 2);
}

void dequantize(Site& site) {
  typed_like(site, type_attribute(site.node(), "output_dtype", site.dtype(Quantization::kScale)));
}

// Scale, bias, mean and variance each have one entry for each channel.
void normalize_channels(Site& site) {
  for (size_t output = 1; output < site.output_count(); ++output) {
    site.set_type(site.dtype(BatchNormalization::kMean), output);
    site.result(output).shape = site.facts(BatchNormalization::kMean).shape;
  }
  const Shape& shape = site.shape(0);
  site.set_shape(shape);
  if (shape.size() < 2 || site.node().int_or("spatial", 1) == 0) return;
  constexpr std::string_view kRoles[] = {"", "scale", "bias", "mean", "variance"};
  for (size_t input = 1; input < std::min(site.input_count(), std::size(kRoles)); ++input) {
    const Shape& vector = site.shape(input);
    if (vector.size() == 1 && !site.demand_equal(vector[0], shape[1])) {
      site.contradict(text("the {} has length {}, but the input {} has {} channels", kRoles[input],
                           to_string(vector[0]), to_string(shape), to_string(shape[1])));
    }
  }
}

void normalize_layer(Site& site) {
  if (site.node().op != "LayerNormalization" && site.dtype(1) != DType::Undefined) site.set_type(site.dtype(1));
  for (const size_t output : {1, 2}) site.set_type(type_attribute(site.node(), "stash_type", DType::Float32), output);
  Shape shape = site.shape(0);
  site.set_shape(shape);
  const size_t axis = site.axis(site.node().int_or("axis", -1), shape.size());
  std::fill(shape.begin() + static_cast<std::ptrdiff_t>(axis), shape.end(), 1);
  for (const size_t output : {1, 2}) site.set_shape(shape, output);
}

void normalize_with_skip(Site& site) {
  using Out = SkipNormalization::Out;
  for (const size_t output : {Out::kMean, Out::kInverseDeviation}) site.set_type(DType::Float32, output);
  site.set_type(site.dtype(0), Out::kSum);
  site.set_shape(site.shape(0));
  site.set_shape(site.shape(0), Out::kSum);
}

void normalize_groups_with_skip(Site& site) {
  site.set_type(site.dtype(0), OrtGroupNorm::Out::kSum);
  site.set_shape(site.shape(0));
  site.set_shape(site.shape(0), OrtGroupNorm::Out::kSum);
}

}  // namespace

void add_elementwise(OperatorTable& table) {
  table.add(
      "Acos|Acosh|Asin|Asinh|Atan|Atanh|BitwiseNot|Ceil|Celu|Cos|Cosh|CumProd|CumSum|Elu|Erf|Exp|Expm1|Floor|"
      "Gelu|GroupNormalization|HardSigmoid|HardSwish|Hardmax|LRN|LeakyRelu|Log|Log1p|LogCumSumExp|LogSoftmax|"
      "LpNormalization|MeanVarianceNormalization|Mish|Reciprocal|ReverseSequence|RotaryEmbedding|Round|Scatter|"
      "ScatterElements|ScatterND|Selu|Shrink|Sigmoid|Sign|Sin|Sinh|Softmax|Softplus|Softsign|Sqrt|Swish|Tan|Tanh|"
      "TensorScatter|ThresholdedRelu|Trilu",
      same_shape);
  table.add("Add|Sub|Mul|Div|Mod|Pow|Min|Max|Sum|Mean|BitShift|BitwiseAnd|BitwiseOr|BitwiseXor", arithmetic);
  table.add("And|Or|Xor|" + operators_with(Trait::Comparison), comparison);
  table.add("GeGLU|SwiGLU", gate);
  table.add("Where", where);
  // ONNX lets only the slope broadcast, and ONNX Runtime the input too.
  table.add("PRelu", broadcast_inputs);
  table.add("Neg", [](Site& site) { map_elements(site, [](const Dim& x) { return 0 - x; }); });
  table.add("Abs", [](Site& site) { map_elements(site, [](const Dim& x) { return maximum(x, 0 - x); }); });
  table.add("Relu", [](Site& site) { map_elements(site, [](const Dim& x) { return maximum(x, 0); }); });
  table.add("Not", [](Site& site) { map_elements(site, negation); });
  table.add("Clip", clip);
  table.add("Cast", [](Site& site) { cast_to(site, type_attribute(site.node(), "to", DType::Undefined)); });
  table.add("CastLike", [](Site& site) { cast_to(site, site.dtype(1)); });
  table.add("IsNaN|IsInf|RegexFullMatch", [](Site& site) { typed_like(site, DType::Bool); });
  table.add("Bernoulli|EyeLike|RandomNormalLike|RandomUniformLike",
            [](Site& site) { typed_like(site, type_attribute(site.node(), "dtype", site.dtype(0))); });
  table.add("Dropout", dropout);
  table.add("QuantizeLinear", quantize);
  table.add("DynamicQuantizeLinear", quantize_dynamically);
  table.add("DequantizeLinear", dequantize);
  table.add("BatchNormalization|InstanceNormalization", normalize_channels);
  table.add("LayerNormalization|RMSNormalization|SimplifiedLayerNormalization", normalize_layer);
  table.add_microsoft("BiasGelu|BiasSoftmax|FastGelu|Gelu|GroupNorm|QuickGelu|RotaryEmbedding|Trilu", same_shape);
  table.add_microsoft("SkipLayerNormalization|SkipSimplifiedLayerNormalization", normalize_with_skip);
  table.add_microsoft("SkipGroupNorm", normalize_groups_with_skip);
  table.add_microsoft("QuantizeLinear", quantize);
  table.add_microsoft("DequantizeLinear", dequantize);
}

}  // namespace onnxvet::ir
