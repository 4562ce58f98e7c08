// Reductions and matrix products.

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "target/ort_cuda/rows/axis_runs.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

constexpr int64_t kLargestHalfCount = 65519;  // which is rounded down to 65504

bool is_noop(const Site& site) {
  const std::optional<ir::Ints> axes = site.node.ints_from("axes", 1);
  return axes && axes->empty() && site.node.int_or("noop_with_empty_axes", 0) != 0;
}

Condition reduces_empty_axis(const Site& site) {
  const std::optional<ir::Ints> axes = site.node.ints_from("axes", 1);
  if (!axes || site.rank() < 1 || is_noop(site)) return false;
  if (axes->empty()) return first_input_is_empty(site);
  Condition empty;
  for (const int64_t given : *axes) {
    if (const auto axis = ir::normalize_axis(given, site.rank())) empty = empty | is_zero((*site.shape(0))[*axis]);
  }
  return empty;
}

Condition drops_empty_axis(const Site& site) {
  return site.node.int_or("keepdims", 1) == 0 ? reduces_empty_axis(site) : false;
}

Condition takes_logarithm_of_nothing(const Site& site) {
  return may_have_elements(site.node.output()) ? reduces_empty_axis(site) : false;
}

Condition copies_instead_of_computing(const Site& site) {
  return is_noop(site) && may_have_elements(site.node.input(0));
}

// The batch axes of a product's operand, with ones in front up to `count`.
ir::Shape batch_axes(const ir::Shape& operand, size_t count) {
  ir::Shape axes(count + 2 - operand.size(), 1);
  axes.insert(axes.end(), operand.begin(), operand.end() - 2);
  return axes;
}

// Only a literal 1 counts as broadcast: two dynamic axes that meet are taken to be equal.
Condition broadcasts_both_ways(const Site& site) {
  if (site.rank(0) < 3 || site.rank(1) < 3) return false;
  const size_t count = std::max(site.rank(0), site.rank(1)) - 2;
  const ir::Shape left = batch_axes(*site.shape(0), count);
  const ir::Shape right = batch_axes(*site.shape(1), count);
  ir::Dim only_left = 1;
  ir::Dim only_right = 1;
  for (size_t i = 0; i < count; ++i) {
    if (right[i] == 1) only_left = only_left * left[i];
    if (left[i] == 1) only_right = only_right * right[i];
  }
  if (only_left == 1 || only_right == 1 || !may_have_elements(site.node.output())) return false;
  // Equal counts of 1 are harmless, but the same symbol on both sides fails at every other size.
  return equal(only_left, only_right) & exceeds(only_right.is_number() ? only_right : only_left, 1);
}

Condition counts_past_half(const Site& site) {
  const std::optional<ir::Reduction> reduction =
      site.dtype() == ir::DType::Float16 ? ir::read_reduce(site.node) : std::nullopt;
  if (!reduction || !site.shape(0) || !may_have_elements(site.node.output())) return false;
  if (site.node.is("ReduceMean") && !reduces_one_end(*site.shape(0), reduction->axes)) return false;
  ir::Dim count = 1;
  for (const int64_t axis : reduction->axes) count = count * (*site.shape(0))[axis];
  return exceeds(count, kLargestHalfCount);
}

// The kernel takes one operand after the other into the result, and never clears the strides of the one before. So an
// operand is misread if it broadcasts along an axis on which an earlier one had a stride. Those of the result's shape,
// and those with at most one long axis, need no strides.
Condition inherits_strides(const Site& site) {
  const ir::Shape* output = site.output_shape();
  if (site.node.inputs().size() < 3 || !output || !may_have_elements(site.node.output())) return false;
  std::vector<bool> has_stride(output->size());
  for (size_t i = 0; i < site.node.inputs().size(); ++i) {
    const ir::Shape* operand = site.shape(i);
    if (!operand || operand->size() > output->size()) return false;
    if (*operand == *output || count_long_axes(*operand) <= 1) continue;
    const size_t missing = output->size() - operand->size();
    for (size_t axis = 0; axis < output->size(); ++axis) {
      if (axis >= missing && (*operand)[axis - missing] != 1) {
        has_stride[axis] = true;
      } else if (has_stride[axis]) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

void add_arithmetic_rows(Rows& rows) {
  rows.push_back({"reduce-empty-axis", ir::operators_with(ir::Trait::Reduction), drops_empty_axis,
                  "The provider refuses to reduce an empty axis away with keepdims=0",
                  "Can't reduce on dim with value of 0 if 'keepdims' is false",
                  "Reduce with keepdims=1, then Squeeze."});
  rows.push_back({"reduce-empty-logarithm", "ReduceLogSum|ReduceLogSumExp", takes_logarithm_of_nothing,
                  "Over an empty axis the provider skips the logarithm, and gives 0 for minus infinity", "Wrong values",
                  "Write it as ReduceSum and Log.", Constraint::Effect::WrongValues});
  rows.push_back({"reduce-noop", "ReduceL1|ReduceL2|ReduceLogSum|ReduceSumSquare", copies_instead_of_computing,
                  "With noop_with_empty_axes and no axes the provider copies its input, and skips the absolute value, "
                  "square or logarithm",
                  "Wrong values", "Write it as Abs, Mul or Log.", Constraint::Effect::WrongValues});
  rows.push_back({"matmul-cross-broadcast", "MatMul|com.microsoft.FusedMatMul", broadcasts_both_ways,
                  "Both operands are broadcast and hold equally many matrices, so the provider pairs them one to one",
                  "Wrong values", "Expand one operand to the output's batch axes.", Constraint::Effect::WrongValues});
  rows.push_back({"reduce-half-count", "ReduceLogSum|ReduceLogSumExp|ReduceMean", counts_past_half,
                  "The kernel holds the sum, or the count, of the elements in float16, which ends at 65504",
                  "Zeros, infinity or NaN", kInFloat, Constraint::Effect::WrongValues});
  rows.push_back({"variadic-broadcast", "Max|Min|Sum", inherits_strides,
                  "Of three or more operands, the kernel reads one with the strides of an earlier one that broadcasts "
                  "along other axes",
                  "Wrong values", "Write it as nodes of two operands.", Constraint::Effect::WrongValues});
}

}  // namespace onnxvet::target
