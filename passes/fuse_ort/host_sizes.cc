// The CUDA provider keeps sizes on the host, and copies one to the GPU where a kernel reads it as data. A single such
// copy keeps the session from a CUDA graph. Range reads its bounds on the host and writes on the GPU, so it needs none.
#include "passes/fuse_ort/host_sizes.h"

#include <algorithm>

#include "ir/ops/traits.h"
#include "ir/symbolic/symbols.h"
#include "passes/common/builders.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {
namespace {

bool is_host_size(const Value& value) {
  const bool is_index = value.dtype() == ir::DType::Int64 || value.dtype() == ir::DType::Int32;
  if (!is_index || !value.facts.elements || value.facts.elements->size() != 1 || value.rank().value_or(2) > 1)
    return false;
  const auto symbols = ir::symbols_of(value.facts.elements->front());
  const auto is_element = [](const ir::Symbol* symbol) {
    return symbol->source == ir::Symbol::Source::InputElement || symbol->source == ir::Symbol::Source::Element;
  };
  return !symbols.empty() && std::ranges::none_of(symbols, is_element);
}

// It has an axis, so a list of one broadcasts to it as a scalar does.
bool is_gpu_data(const Value* value) {
  return value && !value->constant() && !value->facts.elements && value->rank().value_or(0) > 0;
}

Rewrite make_size_on_gpu(const Match& m) {
  const Node& node = m.root();
  if (!m.target().on_gpu || m.opset() < 11) return decline("it needs a GPU and opset 11");
  const auto size =
      std::ranges::find_if(node.inputs(), [](const Value* input) { return input && is_host_size(*input); });
  if (size == node.inputs().end() || std::ranges::none_of(node.inputs(), is_gpu_data)) {
    return decline("it does not mix a size with data");
  }
  Patch patch = m.patch();
  const auto index = static_cast<size_t>(size - node.inputs().begin());
  return patch.replace(node, patch.add_like(node, inputs_with(node, index, add_size_on_gpu(patch, *size))));
}

// Expand(token, Concat(batch, [1, 1]))  ->  Gather(token, ConstantOfShape(batch))
// With prefer_nhwc the provider would run the Concat on the GPU, between two copies.
Rewrite repeat_without_concat(const Match& m) {
  const ir::Shape* shape = m.root().output()->shape();
  const ir::Ints& token = m.tensor("token").dims();
  if (!m.target().on_gpu || m.opset() < 11) return decline("it needs a GPU and opset 11");
  if (!shape || token.empty() || shape->size() != token.size() || token.front() != 1 ||
      !is_host_size(*m.value("batch")) || m.value("batch")->facts.elements != std::vector{shape->front()} ||
      !std::equal(token.begin() + 1, token.end(), shape->begin() + 1)) {
    return decline("it does not just repeat a constant for each member of the batch");
  }
  Patch patch = m.patch();
  const Value* zeros =
      patch.add("ConstantOfShape", {m.value("batch")}, {{"value", ir::Tensor::filled(ir::DType::Int64, {1}, 0)}});
  return patch.replace(m.root().output(), patch.add("Gather", {m.value("token"), zeros}));
}

}  // namespace

const Value* add_size_on_gpu(Patch& patch, const Value* size) {
  const Value* start = size->rank() == 0 ? size : patch.add_with_axes("Squeeze", size, {0});
  const Value* one = patch.scalar(size->dtype(), 1);
  return patch.add("Range", {start, patch.add("Add", {start, one}), one});
}

void add_host_size_rules(Rules& rules) {
  rules.push_back(
      {.name = "fuse-ort/size-on-gpu",
       .summary = "Make a size that meets data on the GPU with Range, in place of a copy from the host",
       .phase = Phase::TargetFuse,
       .patterns = {"Add|Sub|Mul|Div|Mod|Min|Max|Where|" + ir::operators_with(ir::Trait::Comparison) + "(_, ...)"},
       .rewrite = make_size_on_gpu,
       .domain = ir::kMicrosoftDomain});
  rules.push_back({.name = "fuse-ort/batch-gather",
                   .summary = "Repeat a class token with a Gather, which needs no arithmetic on sizes",
                   .phase = Phase::TargetFuse,
                   .patterns = {"Expand(#token, &Concat(batch:&Shape(_), ...))"},
                   .rewrite = repeat_without_concat,
                   .domain = ir::kMicrosoftDomain});
}

}  // namespace onnxvet::passes::fuse_ort
