// A tensor that was only reshaped, transposed and cut is a strided view of the product. The view is kept as a list of
// strides in row-major order, which a Reshape leaves as it is. Any other step first groups them by its own axes.
#include "passes/attention/columns.h"

#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/symbolic/algebra.h"
#include "passes/common/scalars.h"
#include "passes/common/tensor_layout.h"

namespace onnxvet::passes::attention {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Shape;

constexpr size_t kMostSteps = 16;

struct Stride {
  Dim count;
  Dim step;
};
using Strides = std::vector<Stride>;

Strides joined(const std::vector<Strides>& axes) {
  Strides all;
  for (const Strides& axis : axes) {
    for (const Stride& next : axis) {
      if (next.count == 1) continue;
      if (all.empty() || all.back().step != next.step * next.count) {
        all.push_back(next);
      } else {
        all.back() = {all.back().count * next.count, next.step};
      }
    }
  }
  return all;
}

// Nothing where an axis would begin or end inside a stride that it does not divide.
std::optional<std::vector<Strides>> by_axis(Strides strides, const Shape* shape) {
  if (!shape) return std::nullopt;
  std::vector<Strides> axes(shape->size());
  for (size_t axis = shape->size(); axis-- > 0;) {
    for (Dim missing = (*shape)[axis]; missing != 1;) {
      if (strides.empty()) return std::nullopt;
      const Stride last = strides.back();
      if (const auto rest = ir::exact_quotient(missing, last.count)) {
        axes[axis].insert(axes[axis].begin(), last);
        strides.pop_back();
        missing = *rest;
      } else if (const auto left = ir::exact_quotient(last.count, missing)) {
        axes[axis].insert(axes[axis].begin(), {missing, last.step});
        strides.back() = {*left, last.step * missing};
        missing = 1;
      } else {
        return std::nullopt;
      }
    }
  }
  return strides.empty() ? std::optional(axes) : std::nullopt;
}

struct Cut {
  int64_t axis;
  ir::Positions taken;
};

// What `part` is of the input of its Split, Slice or Gather.
std::optional<Cut> read_cut(const Value& part) {
  const Node& node = *part.producer();
  if (node.is("Slice")) {
    const auto slices = ir::read_slice(node);
    const auto size =
        slices && slices->size() == 1 ? ir::fixed_size(*node.input(0), slices->front().axis) : std::nullopt;
    return size ? std::optional(Cut{slices->front().axis, ir::positions_of(slices->front(), *size)}) : std::nullopt;
  }
  const auto axis = ir::read_axis(node, 0);
  if (!axis) return std::nullopt;
  if (node.is("Gather")) {
    const ir::Tensor* index = node.constant_input(1);
    const auto at = index && index->count() == 1
                        ? ir::normalize_axis(index->int_at(0), ir::fixed_size(*node.input(0), *axis).value_or(0))
                        : std::nullopt;
    return at ? std::optional(Cut{*axis, {*at, 1, 1}}) : std::nullopt;
  }
  const auto sizes = ir::read_split_sizes(node);
  if (!sizes) return std::nullopt;
  int64_t start = 0;
  for (size_t i = 0; i < part.index(); ++i) start += (*sizes)[i];
  return Cut{*axis, {start, 1, (*sizes)[part.index()]}};
}

struct View {
  Dim offset;
  Strides strides;

  // Follows the node that gives `value`.
  bool move(const Value& value) {
    const Node& node = *value.producer();
    const auto axes = by_axis(strides, node.input(0)->shape());
    if (!axes) return false;
    std::vector<Strides> moved;
    if (node.is("Transpose")) {
      for (const int64_t axis : ir::read_perm(node).value_or(Ints())) moved.push_back((*axes)[axis]);
    } else if (const auto cut = read_cut(value); cut && (*axes)[cut->axis].size() == 1) {
      moved = *axes;
      Stride& stride = moved[cut->axis].front();
      offset = offset + (stride.step * cut->taken.start);
      stride = {cut->taken.count, stride.step * cut->taken.step};
    }
    strides = joined(moved);
    return !moved.empty();
  }
};

bool is_move(const Node& node) { return ir::is_any(node, "Transpose|Split|Slice|Gather"); }

// The input that the path goes on through, or null.
const Value* data_of(const Node& node) {
  if (is_move(node) || ir::has_trait(node, ir::Trait::View)) return node.input(0);
  if (!ir::is_any(node, "Add|Mul|Div") || (!node.constant_input(0) && !node.constant_input(1))) return nullptr;
  return node.input(node.constant_input(1) ? 0 : 1);
}

// Empty unless all strides are numbers that stay within one row.
Ints list_columns(const Dim& offset, const Strides& strides, int64_t width) {
  Ints columns = {offset.number().value_or(-1)};
  for (const Stride& stride : strides) {
    if (!stride.step.is_number() || stride.count.number().value_or(INT64_MAX) > width) return {};
    Ints inner;
    for (const int64_t column : columns) {
      for (int64_t i = 0; i < stride.count.number(); ++i)
        inner.push_back(column + (i * stride.step.number().value_or(0)));
    }
    columns = std::move(inner);
    if (std::ssize(columns) > width) return {};
  }
  return std::ranges::all_of(columns, [&](int64_t column) { return column >= 0 && column < width; }) ? columns : Ints();
}

// Whether these axes, in this order, go through all rows.
bool cover_rows(const Strides& outer, const Strides& inner, const Dim& rows, int64_t width) {
  const Strides all = joined({outer, inner});
  return all.empty() ? rows == 1 : all.size() == 1 && all[0].count == rows && all[0].step == width;
}

}  // namespace

ir::Tensor Columns::weight() const {
  const ir::Tensor& stored = *dense.weight->constant();
  const int64_t axis = dense.transposed ? 0 : 1;
  const auto gap = std::ranges::adjacent_find(columns, [](int64_t a, int64_t b) { return b != a + 1; });
  const ir::Tensor taken =
      gap == columns.end() ? narrow(stored, axis, columns.front(), std::ssize(columns)) : take(stored, axis, columns);
  return dense.transposed ? transpose(taken, {1, 0}) : taken;
}

bool Columns::has_bias() const {
  return std::ranges::any_of(bias, [](double term) { return term != 0; });
}

Checked<Columns> trace_columns(const Value* operand) {
  std::vector<const Value*> steps = {operand};
  while (steps.back() && steps.back()->producer() && !ir::is_any(*steps.back()->producer(), "MatMul|Gemm")) {
    steps.push_back(steps.size() < kMostSteps ? data_of(*steps.back()->producer()) : nullptr);
  }
  if (!steps.back() || !steps.back()->producer()) return Unfit{"an operand is no product with a weight"};
  const Node& product = *steps.back()->producer();
  const auto dense = read_dense(product);
  if (!dense) return dense.unfit();
  const auto own_bias = read_bias(*dense);
  if (!own_bias || !product.output()->shape() || product.int_or("transA", 0) != 0 ||
      product.float_or("alpha", 1) != 1) {
    return Unfit{"a product transposes, scales, or adds more than a bias"};
  }
  const int64_t width = dense->outputs;
  const Shape& shape = *product.output()->shape();
  const Dim rows = ir::product(std::span(shape).first(shape.size() - 1));
  Columns found{.input = product.input(0), .dense = *dense, .factor = 1, .path = {&product}};
  std::vector<double> bias = *own_bias;
  View view{0, joined({{{rows, width}, {width, 1}}})};
  for (size_t i = steps.size() - 1; i-- > 0;) {
    const Node& node = *steps[i]->producer();
    const Value* data = steps[i + 1];
    found.path.push_back(&node);
    if (node.is("Add")) {
      const ir::Tensor& addend = *node.constant_input(node.input(0) == data ? 1 : 0);
      const bool is_bias = addend.count() == width && addend.dims().back() == width && addend.rank() <= data->rank() &&
                           !found.was_moved && data->shape()->back() == width;
      if (!is_bias) return Unfit{"an operand gets more than a bias"};
      for (int64_t column = 0; column < width; ++column) bias[column] += addend.at(column) / found.factor;
    } else if (ir::is_any(node, "Mul|Div")) {
      found.factor *= factor_of(node, data).value_or(0);
      if (!(found.factor > 0)) return Unfit{"an operand is scaled by more than a positive number"};
    } else if (is_move(node)) {
      found.was_moved = true;
      if (!view.move(*steps[i])) return Unfit{"an operand is cut irregularly"};
    }
  }
  const auto axes = operand->rank() == 3 ? by_axis(view.strides, operand->shape()) : std::nullopt;
  if (axes) found.columns = list_columns(view.offset, (*axes)[2], width);
  if (found.columns.empty()) return Unfit{"an operand is not some columns of a product"};
  found.is_length_first = !cover_rows((*axes)[0], (*axes)[1], rows, width);
  if (found.is_length_first && !cover_rows((*axes)[1], (*axes)[0], rows, width)) {
    return Unfit{"an operand does not have the rows of its product"};
  }
  for (const int64_t column : found.columns) found.bias.push_back(bias[column]);
  return found;
}

}  // namespace onnxvet::passes::attention
