#include "commands/check/large_tensors.h"

#include <algorithm>
#include <ranges>

#include "ir/symbolic/symbols.h"
#include "support/text.h"

namespace onnxvet::commands {
namespace {

constexpr int64_t kLargestSize = 65536;
constexpr double kMostElements = INT32_MAX;

// What grows. The batch, which is an input's first axis, stays 1 while the others grow.
enum class Axes : uint8_t { Batch, Others };

// Within the ranges that the user gave.
bool may_be_too_large(const ir::Shape& shape) {
  double count = 1;
  for (const ir::Dim& dim : shape) count *= static_cast<double>(ir::bounds(dim).high);
  return count > kMostElements;
}

bool is_too_large(const ir::Shape& shape, Axes axes, int64_t size) {
  const ir::SymbolValues sizes = [&](const ir::Symbol& symbol) -> std::optional<int64_t> {
    if (!symbol.is_input_axis()) return std::nullopt;
    return (symbol.index == 0) == (axes == Axes::Batch) ? size : 1;
  };
  double count = 1;
  for (const ir::Dim& dim : shape) count *= static_cast<double>(ir::evaluate(dim, sizes).value_or(0));
  return count > kMostElements;
}

struct Limit {
  const ir::Value* value = nullptr;
  int64_t size = kLargestSize + 1;
};

Limit first_limit(const ir::Model& model, Axes axes) {
  Limit first;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    for (const ir::Value* output : node.outputs()) {
      if (!output || !output->shape() || first.size == 1 || !is_too_large(*output->shape(), axes, first.size - 1))
        continue;
      if (!may_be_too_large(*output->shape())) continue;
      const auto fits = [&](int64_t size) { return !is_too_large(*output->shape(), axes, size); };
      first = {output, *std::ranges::partition_point(std::views::iota(int64_t{1}, first.size), fits)};
    }
  });
  return first;
}

}  // namespace

Problems find_large_tensor(const ir::Model& model) {
  Limit limit = first_limit(model, Axes::Others);
  std::string when = text("at a batch of 1, once the other dynamic axes reach {}", limit.size);
  if (!limit.value) {
    limit = first_limit(model, Axes::Batch);
    when = text("from a batch of {}", limit.size);
  }
  if (!limit.value) return {};
  return {{.kind = Problem::Kind::TensorTooLarge,
           .severity = Finding::Severity::Note,
           .place = place_of(*limit.value->producer()),
           .cause = text("Its result has 2^31 elements or more {}. cuDNN refuses such a tensor, and many of the "
                         "provider's kernels index with 32 bits.",
                         limit.size == 1 ? "at every size" : when),
           .fix = "Feed smaller inputs, in several runs.",
           .evidence = "the inferred shapes; cuDNN's limit was measured on release 9.19",
           .minor = limit.size > 1}};
}

}  // namespace onnxvet::commands
