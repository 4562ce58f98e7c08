#include "passes/attention/operand.h"

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "passes/attention/sizes.h"

namespace onnxvet::passes::attention {
namespace {

using ir::Ints;
using ir::Shape;

// The x of Gather(x, [0, 0, 1, 1, ...]) along the heads.
const Value* before_gather(const Value& repeated) {
  const Node* gather = repeated.produced_by("Gather");
  const ir::Tensor* indices = gather ? gather->constant_input(1) : nullptr;
  if (!indices || indices->rank() != 1 || ir::read_axis(*gather, 0) != 1) return nullptr;
  const int64_t heads = ir::fixed_size(*gather->input(0), 1).value_or(0);
  if (heads < 1 || indices->count() % heads != 0) return nullptr;
  for (int64_t head = 0; head < indices->count(); ++head) {
    if (indices->int_at(head) != head / (indices->count() / heads)) return nullptr;
  }
  return gather->input(0);
}

// The x of [B,H,1,S,D] -> [B,H,n,S,D] -> [B,H*n,S,D].
std::optional<Operand> before_expand(const Value& repeated) {
  const Node* join = repeated.producer();
  const Node* expand =
      join && ir::is_any(*join, "Reshape|Squeeze") && join->input(0) ? join->input(0)->produced_by("Expand") : nullptr;
  if (!expand || ir::input_rank(*expand) != 5 || expand->output()->rank() != 5) return std::nullopt;
  const Shape& x = *expand->input(0)->shape();
  const Shape& copies = *expand->output()->shape();
  if (x[2] != 1 || copies != Shape{x[0], x[1], copies[2], x[3], x[4]} ||
      *repeated.shape() != Shape{x[0], x[1] * copies[2], x[3], x[4]}) {
    return std::nullopt;
  }
  const Node* lift = expand->input(0)->produced_by("Unsqueeze");
  if (lift && ir::read_unit_axes(*lift) == Ints{2}) return read_by_head(lift->input(0));
  return read_operand(expand->input(0), {0, 2, 1, 3, 4});
}

}  // namespace

std::optional<Operand> read_operand(const Value* value, Ints perm, int64_t heads) {
  if (!value || value->rank() != std::ssize(perm) || perm.size() < 2) return std::nullopt;
  Shape shape;
  for (const int64_t axis : perm) shape.push_back((*value->shape())[axis]);
  const size_t leading = shape.size() - 2;
  if (leading > 1) heads = shape[leading - 1].number().value_or(0);
  const int64_t size = shape.back().number().value_or(0);
  if (heads < 1 || size < 1) return std::nullopt;
  const auto batch = ir::exact_quotient(ir::product(std::span(shape).first(leading)), heads);
  if (!batch) return std::nullopt;
  return Operand{value, std::move(perm), *batch, heads, shape[leading], size};
}

std::optional<Operand> read_by_head(const Value* value) { return read_operand(value, {0, 1, 2, 3}); }

std::optional<Operand> read_packed(const Value* value, int64_t heads) {
  if (!value || value->rank() != 3 || heads < 1) return std::nullopt;
  const Shape& shape = *value->shape();
  const int64_t width = shape[2].number().value_or(0);
  if (width < 1 || width % heads != 0) return std::nullopt;
  return Operand{value, {}, shape[0], heads, shape[1], width / heads};
}

Operand before_repeat(const Operand& operand) {
  if (!operand.is_by_head()) return operand;
  const Value* gathered = before_gather(*operand.value);
  return (gathered ? read_by_head(gathered) : before_expand(*operand.value)).value_or(operand);
}

std::optional<Cache> read_cache(const Operand& operand) {
  const Node* join = operand.is_by_head() ? operand.value->produced_by("Concat") : nullptr;
  if (!join || join->inputs().size() != 2 || ir::input_rank(*join) != 4 || ir::read_axis(*join, 0) != 2) {
    return std::nullopt;
  }
  // A cache comes from the caller or from the last turn of a loop, perhaps through a Cast.
  const Node* cast = join->input(0)->produced_by("Cast");
  const Value* source = cast ? cast->input(0) : join->input(0);
  const auto fresh = source && source->is_input() ? read_by_head(join->input(1)) : std::nullopt;
  if (!fresh) return std::nullopt;
  return Cache{join->input(0), *fresh, operand.value};
}

bool is_stored(const Operand& operand) {
  const Operand own = before_repeat(operand);
  return (own.is_by_head() && own.value->is_input()) || read_cache(own);
}

const Value* add_by_head(Patch& patch, const Operand& operand) {
  if (operand.perm.empty()) return add_unpacked(patch, operand.value, operand.heads, operand.size);
  const Value* value = operand.value;
  if (operand.perm != ir::first_numbers(std::ssize(operand.perm))) {
    value = patch.add("Transpose", {value}, {{"perm", operand.perm}});
  }
  if (operand.perm.size() == 4) return value;
  if (operand.perm.size() == 5 && (*value->shape())[1] == 1) return patch.add_with_axes("Squeeze", value, {1});
  if (operand.perm.size() == 3 && operand.heads == 1) return patch.add_with_axes("Unsqueeze", value, {1});
  const Inputs target{patch.ints({-1, operand.heads}), add_length(patch, operand), patch.ints({operand.size})};
  return patch.add("Reshape", {value, add_shape(patch, target)});
}

const Value* add_packed(Patch& patch, const Operand& operand) {
  if (operand.perm.empty()) return operand.value;
  const Value* rows = patch.add("Transpose", {add_by_head(patch, operand)}, {{"perm", kSwapHeads}});
  return patch.add("Reshape", {rows, patch.ints({0, 0, operand.heads * operand.size})});
}

const Value* add_unpacked(Patch& patch, const Value* packed, int64_t heads, int64_t size) {
  const Value* cut = patch.add("Reshape", {packed, patch.ints({0, 0, heads, size})});
  return patch.add("Transpose", {cut}, {{"perm", kSwapHeads}});
}

const Value* add_length(Patch& patch, const Operand& operand) {
  const Operand own = before_repeat(operand);
  if (const auto cache = read_cache(own)) {
    return patch.add("Add", {add_cache_length(patch, cache->past), add_length(patch, cache->fresh)});
  }
  if (is_stored(own)) return add_cache_length(patch, own.value);
  return add_size(patch, own.value, own.perm.empty() ? 1 : own.perm[own.perm.size() - 2]);
}

}  // namespace onnxvet::passes::attention
