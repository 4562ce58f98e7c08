#include "passes/attention/level_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "ir/ops/masks.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "passes/attention/sizes.h"

namespace onnxvet::passes::attention {
namespace {

Numbers moderate(const Value& value) {
  return value.dtype() == ir::DType::Bool ? Numbers({0, 1}) : Numbers({-1, 0, 1}, false);
}

// A float that the caller gives may be a finished mask.
Numbers unknown(const Value& value) {
  if (!ir::is_float(value.dtype())) return moderate(value);
  return Numbers({-INFINITY, std::numeric_limits<float>::lowest(), 0, 1}, false);
}

Numbers numbers_in(const ir::Tensor& tensor) {
  constexpr size_t kMostDistinct = 16;
  std::set<double> distinct;
  bool is_complete = true;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double number = tensor.at(i);
    const bool is_extreme = distinct.empty() || number < *distinct.begin() || number > *distinct.rbegin();
    if (!std::isnan(number) && (is_extreme || distinct.size() < kMostDistinct)) distinct.insert(number);
    is_complete &= !std::isnan(number) && distinct.size() < kMostDistinct;
  }
  return Numbers({distinct.begin(), distinct.end()}, is_complete);
}

Levels exactly(double number) { return Levels::everywhere(Numbers({number})); }

// Null for an operator that is not listed.
BinaryFunction function_of(const Node& node) {
  if (node.is("Add")) return std::plus<>();
  if (node.is("Sub")) return std::minus<>();
  if (ir::is_any(node, "Mul|And")) return std::multiplies<>();
  if (node.is("Min")) return [](double a, double b) { return std::min(a, b); };
  if (ir::is_any(node, "Max|Or")) return [](double a, double b) { return std::max(a, b); };
  if (node.is("Equal")) return std::equal_to<>();
  if (node.is("Xor")) return std::not_equal_to<>();
  if (node.is("Less")) return std::less<>();
  if (node.is("LessOrEqual")) return std::less_equal<>();
  if (node.is("Greater")) return std::greater<>();
  if (node.is("GreaterOrEqual")) return std::greater_equal<>();
  return nullptr;
}

}  // namespace

Levels LevelReader::follow(const Value* value, Place place) {
  if (--budget_ < 0 || !ir::is_numeric(value->dtype())) return Levels::everywhere(unknown(*value));
  for (Run* run : {&place.queries, &place.keys}) {
    const bool has_axis = run->axis != 0 && -run->axis <= value->rank().value_or(0);
    if (!has_axis || value->shape()->end()[run->axis] == 1) *run = {};
  }
  if (const ir::Tensor* tensor = value->constant()) {
    const auto timed = by_time(diagonal_of_constant(*tensor, place), *value, place);
    return timed ? *timed : Levels::everywhere(numbers_in(*tensor));
  }
  const Node* node = value->producer();
  if (!node) return input(*value, place);
  return value->index() == 0 && node->domain.empty() && node->input(0) ? follow(*node, place) : any_input(*node);
}

Levels LevelReader::follow(const Node& node, const Place& place) {
  const Value& output = *node.output();
  if (ir::is_any(node, "Identity|Expand")) return follow(node.input(0), place);
  if (ir::has_trait(node, ir::Trait::View)) return follow(node.input(0), before_view(model_, node, place));
  if (node.is("Slice")) return follow(node.input(0), before_slice(node, place));
  if (const Value* matrix = node.is("Gather") && node.input(1) ? matrix_of_lookup(node, place) : nullptr) {
    return follow(matrix, {.keys = {.axis = -1, .start = place.keys.start}});
  }
  if (node.is("ConstantOfShape")) {
    const auto* fill = node.attribute<ir::Tensor>("value");
    return fill ? Levels::everywhere(numbers_in(*fill)) : exactly(0);
  }
  if (node.is("ReduceMax") && masks_ == Masks::Full) return row_maximum(node, place);
  if (node.is("Trilu")) {
    const auto kept = by_time(diagonal_of_trilu(node, place), output, place);
    return choose(kept.value_or(Levels::everywhere(Numbers({0, 1}))), follow(node.input(0), place), exactly(0));
  }
  if (ir::has_trait(node, ir::Trait::Comparison) && node.input(1)) {
    if (const auto timed = by_time(diagonal_of_comparison(node, place), output, place)) return *timed;
  }
  return compute(node, place);
}

Levels LevelReader::compute(const Node& node, const Place& place) {
  const ir::DType type = node.output()->dtype();
  const bool gives_truth = type == ir::DType::Bool;
  const auto operand = [&](size_t index) { return follow(node.input(index), place); };
  if (std::ranges::count(node.inputs(), nullptr) > 0) return any_input(node);
  if (node.is("Cast") && gives_truth) return combine(operand(0), exactly(0), std::not_equal_to<>(), true);
  if (node.is("Cast") && (ir::is_float(type) || !ir::is_float(node.input(0)->dtype()))) return operand(0);
  if (node.is("Not")) return combine(operand(0), exactly(0), std::equal_to<>(), true);
  if (node.is("Neg")) return combine(exactly(0), operand(0), std::minus<>());
  if (node.is("Where") && node.inputs().size() == 3) {
    return choose(operand(ir::Where::kCondition), operand(ir::Where::kIfTrue), operand(ir::Where::kIfFalse));
  }
  const BinaryFunction function = node.inputs().size() == 2 ? function_of(node) : nullptr;
  return function ? combine(operand(0), operand(1), function, gives_truth) : any_input(node);
}

Levels LevelReader::input(const Value& value, const Place& place) {
  if (!ir::is_padding_mask(value)) return Levels::everywhere(unknown(value));
  if (masks_ == Masks::Full) {
    full_masks_.push_back(&value);
    return exactly(1);
  }
  const bool runs_over_keys = place.keys.axis == -1 && place.keys.start == 0 && place.queries.axis == 0;
  if (runs_over_keys && !padded_input_) padded_input_ = &value;
  const bool is_padding = runs_over_keys && padded_input_ == &value;
  return is_padding ? Levels::by_padding(Numbers({1}), Numbers({0})) : Levels::everywhere(Numbers({0, 1}));
}

// Without padding each query sees a key, its own.
Levels LevelReader::row_maximum(const Node& node, const Place& place) {
  const auto reduction = ir::read_reduce(node);
  if (!reduction || !reduction->keepdims || reduction->axes != ir::Ints{node.input(0)->rank().value_or(0) - 1})
    return any_input(node);
  const Levels row = follow(node.input(0), {place.queries, {.axis = -1}});
  const double seen = row[Levels::Real].lowest();
  const bool is_known =
      row[Levels::Real].are_all(seen) && row.all().is_complete() && row.all().possible().back() == seen;
  return is_known ? exactly(seen) : Levels::everywhere(row.all());
}

// Of a node that is not understood, only the magnitudes that it may pass on.
Levels LevelReader::any_input(const Node& node) {
  const Value& output = node.output() ? *node.output() : **node.outputs().rbegin();
  if (node.is("Log") || !node.subgraphs().empty()) return Levels::everywhere(unknown(output));
  Numbers numbers = moderate(output);
  if (!ir::is_float(output.dtype()) || ir::is_any(node, "MatMul|Gemm|Einsum|Conv")) return Levels::everywhere(numbers);
  for (const Value* input : node.inputs()) {
    if (input && ir::is_float(input->dtype())) numbers = numbers | follow(input, {}).all();
  }
  return Levels::everywhere(numbers);
}

std::optional<Levels> LevelReader::by_time(const std::optional<Diagonal>& diagonal, const Value& value,
                                           const Place& place) {
  if (!diagonal) return std::nullopt;
  const ir::Dim queries = place.queries.count.value_or(value.shape()->end()[place.queries.axis]);
  const ir::Dim keys = place.keys.count.value_or(value.shape()->end()[place.keys.axis]);
  // The last query is level with the last key.
  const ir::Dim past = diagonal->offset + place.queries.start - place.keys.start;
  if (past != keys - queries || !ir::provably_nonnegative(past) || !agree_by_name(model_, queries, lengths_.queries) ||
      !agree_by_name(model_, keys, lengths_.keys)) {
    return std::nullopt;
  }
  future_is_proven_ &= queries == lengths_.queries && (keys == lengths_.keys || lengths_.keys_are_stored);
  return Levels::by_time(Numbers({diagonal->up_to}), Numbers({diagonal->beyond}));
}

}  // namespace onnxvet::passes::attention
