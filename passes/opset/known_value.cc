#include <algorithm>

#include "ir/ops/traits.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"
#include "passes/opset/site.h"

// Conversion comes before folding, yet an input that turns into an attribute is often computed by the exporter.
namespace onnxvet::passes::opset {
namespace {

constexpr int kDeepest = 6;
constexpr int64_t kMostElements = 64;

std::optional<Tensor> from_attribute(const Node& constant) {
  const auto count = [](const auto& list) { return Ints{static_cast<int64_t>(list.size())}; };
  if (const auto* one = constant.attribute<int64_t>("value_int")) return Tensor::list({*one}).reshaped({});
  if (const auto* many = constant.attribute<Ints>("value_ints")) return Tensor::list(*many);
  if (const auto* one = constant.attribute<float>("value_float")) return Tensor::scalar(DType::Float32, *one);
  if (const auto* many = constant.attribute<std::vector<float>>("value_floats")) {
    return Tensor::from_floats(count(*many), *many);
  }
  if (const auto* one = constant.attribute<std::string>("value_string")) return Tensor({}, std::vector{*one});
  if (const auto* many = constant.attribute<std::vector<std::string>>("value_strings")) {
    return Tensor(count(*many), *many);
  }
  return std::nullopt;
}

std::optional<Tensor> from_facts(const Value& value, const Ints& dims) {
  const std::optional<Ints> elements = value.facts.elements ? ir::numbers(*value.facts.elements) : std::nullopt;
  if (!elements || ir::element_count(dims) != std::ssize(*elements)) return std::nullopt;
  return Tensor::from_ints(value.dtype(), dims, *elements);
}

std::optional<Tensor> resolve(const Value& value, int depth) {
  if (value.constant()) return *value.constant();
  const Node* producer = value.producer();
  if (!producer) return std::nullopt;
  if (producer->is("Constant")) return from_attribute(*producer);
  const std::optional<Ints> dims = value.shape() ? ir::numbers(*value.shape()) : std::nullopt;
  if (!dims || !ir::is_numeric(value.dtype())) return std::nullopt;
  const int64_t count = ir::element_count(*dims).value_or(INT64_MAX);
  if (count == 0) return Tensor::filled(value.dtype(), *dims, 0);
  if (auto tensor = from_facts(value, *dims)) return tensor;

  const bool joins = producer->is("Concat") && dims->size() == 1;
  const bool keeps = ir::has_trait(*producer, ir::Trait::View) || ir::is_any(*producer, "Identity|Cast|CastLike");
  if (depth == kDeepest || count > kMostElements || (!joins && !keeps)) return std::nullopt;
  std::vector<Tensor> parts;
  for (size_t i = 0; i < (joins ? std::min<size_t>(producer->inputs().size(), kMostElements) : 1); ++i) {
    const std::optional<Tensor> part = producer->input(i) ? resolve(*producer->input(i), depth + 1) : std::nullopt;
    if (!part || !ir::is_numeric(part->dtype()) || part->count() == 0 || part->count() > count) return std::nullopt;
    parts.push_back(cast(*part, value.dtype()).reshaped({part->count()}));
  }
  if (parts.empty()) return std::nullopt;
  const Tensor whole = concat(parts, 0);
  return whole.count() == count ? std::optional(whole.reshaped(*dims)) : std::nullopt;
}

}  // namespace

std::optional<Tensor> known_value(const Value& value) { return resolve(value, 0); }

}  // namespace onnxvet::passes::opset
