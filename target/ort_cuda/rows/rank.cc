// Kernels that take 8 axes at most. Many merge neighbouring axes first, or have a shortcut that needs none, so each
// function here counts axes as its kernel does. A size that is not known counts as over 1.

#include <algorithm>
#include <numeric>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "support/text.h"
#include "target/ort_cuda/rows/axis_runs.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

constexpr int64_t kMostAxes = 8;
constexpr int64_t kMostAxesOfSum = 16;
constexpr std::string_view kArrayFull = "TArray size must be within range [0, 8]";
constexpr std::string_view kMerge = "Merge neighbouring axes with Reshape around the node.";

bool has_high_rank(const Site& site) { return site.rank() > kMostAxes; }

// The node has a result of known rank, with elements: most kernels return at once without.
bool has_work(const Site& site) { return site.output_shape() && may_have_elements(site.node.output()); }

bool pair_needs_strides(const ir::Shape& left, const ir::Shape& right, const ir::Shape& output) {
  if (left == right || count_long_axes(left) == 0 || count_long_axes(right) == 0) return false;
  return left != output || count_long_axes(right) > 1;
}

Condition broadcasts_over_too_many_axes(const Site& site) {
  const ir::Shape* output = site.output_shape();
  if (!output || std::ssize(*output) <= kMostAxes) return false;
  const size_t count = site.node.inputs().size();
  if (count == 2) return site.shape(0) && site.shape(1) && pair_needs_strides(*site.shape(0), *site.shape(1), *output);
  for (size_t i = 0; i < count; ++i) {
    const ir::Shape* operand = site.shape(i);
    if (!operand || *operand == *output) continue;
    // Sum, Min and Max take one operand after the other into their result.
    if (count_long_axes(*operand) > (site.node.is("Where") ? 0 : 1)) return !site.node.is("Where") || has_work(site);
  }
  return false;
}

bool expands_too_many_axes(const Site& site) {
  if (!site.shape(0) || !has_work(site) || site.shape(0)->size() > site.output_shape()->size()) return false;
  const ir::Shape& output = *site.output_shape();
  ir::Shape input = *site.shape(0);
  input.insert(input.begin(), output.size() - input.size(), 1);
  std::vector<bool> repeated;
  for (size_t i = 0; i < output.size(); ++i) {
    if (output[i] != 1) repeated.push_back(input[i] == 1);
  }
  return count_runs(repeated) > kMostAxes;
}

// Copies of the whole input, or of each of its batches, need no kernel.
bool tiles_too_many_axes(const Site& site) {
  if (!has_high_rank(site) || !has_work(site) || site.shape(0)->size() != site.output_shape()->size()) return false;
  const ir::Shape& input = *site.shape(0);
  size_t last = input.size() - 1;
  while (last > 0 && input[last] == (*site.output_shape())[last]) --last;
  return last > 1 && count_long_axes(std::span(input).first(last)) > 0;
}

// Axes of size 1 are dropped, and neighbours that stay neighbours are merged.
bool permutes_too_many_axes(const ir::Shape& input, const ir::Ints& perm) {
  int64_t groups = 0;
  int64_t follower = -1;
  for (const int64_t axis : perm) {
    if (axis < 0 || axis >= std::ssize(input) || input[axis] == 1) continue;
    const int64_t place = count_long_axes(std::span(input).first(axis));
    if (place != follower) ++groups;
    follower = place + 1;
  }
  return groups > kMostAxes;
}

bool transposes_too_many_axes(const Site& site) {
  if (!has_high_rank(site) || !may_have_elements(site.node.input(0))) return false;
  ir::Ints reversed(site.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return permutes_too_many_axes(*site.shape(0), site.node.ints_or("perm", reversed));
}

// Only an Einsum of one operand is judged: a product merges axes in ways that were not traced.
bool rearranges_too_many_axes(const Site& site) {
  std::string equation = site.node.string_or("equation", "");
  std::erase(equation, ' ');
  const std::string labels = equation.substr(0, equation.find("->"));
  if (!has_high_rank(site) || site.node.inputs().size() != 1 || std::ssize(labels) != site.rank()) return false;
  const auto repeats = [&](char label) { return label != '.' && std::ranges::count(labels, label) > 1; };
  if (std::ranges::any_of(labels, repeats)) return true;
  ir::Ints perm;
  for (const char label : equation.substr(std::min(labels.size() + 2, equation.size()))) {
    perm.push_back(static_cast<int64_t>(labels.find(label)));
  }
  return perm.size() == labels.size() && permutes_too_many_axes(*site.shape(0), perm);
}

// Beside the indexed axis, neighbours are merged where data and indices agree in both, and common ones are dropped.
bool indexes_too_many_axes(const Site& site) {
  if (!has_high_rank(site) || site.rank(1) != site.rank() || !may_have_elements(site.node.input(1))) return false;
  const auto axis = ir::normalize_axis(site.node.int_or("axis", 0), site.rank());
  int64_t groups = 0;
  bool last_is_whole = false;
  for (int64_t i = 0; i < site.rank(); ++i) {
    const ir::Dim& size = (*site.shape(0))[i];
    const bool is_whole = i != axis && size == (*site.shape(1))[i];
    if (is_whole && size == 1) continue;
    if (!is_whole || !last_is_whole) ++groups;
    last_is_whole = is_whole;
  }
  return groups > kMostAxes;
}

// Which axes a Slice cuts. One that it reverses counts too.
std::vector<bool> cut_axes(const Site& site) {
  std::vector<bool> cut;
  for (int64_t i = 0; i < site.rank(); ++i) cut.push_back((*site.shape(0))[i] != (*site.output_shape())[i]);
  const ir::Ints steps = site.node.ints_from("steps", ir::Slice::kSteps).value_or(ir::Ints());
  const ir::Ints axes = site.node.ints_from("axes", ir::Slice::kAxes).value_or(ir::Ints());
  for (int64_t i = 0; i < std::ssize(steps); ++i) {
    const auto axis = ir::normalize_axis(i < std::ssize(axes) ? axes[i] : i, site.rank());
    if (axis && steps[i] != 1) cut[*axis] = true;
  }
  return cut;
}

bool is_high_rank_slice(const Site& site) {
  return has_high_rank(site) && site.output_shape() && site.output_shape()->size() == site.shape(0)->size();
}

bool slices_too_many_axes(const Site& site) {
  if (!is_high_rank_slice(site)) return false;
  const std::vector<bool> cut = cut_axes(site);
  int64_t groups = 0;
  bool last_is_whole = false;
  for (size_t i = 0; i < cut.size(); ++i) {
    if (!cut[i] && (*site.shape(0))[i] == 1) continue;
    if (cut[i] || !last_is_whole) ++groups;
    last_is_whole = !cut[i];
  }
  return groups > kMostAxes;
}

// A slice that is one block of memory is copied without the kernel.
Condition slice_is_skipped(const Site& site) {
  if (!is_high_rank_slice(site) || !has_work(site) || slices_too_many_axes(site)) return false;
  const ir::Ints steps = site.node.ints_from("steps", ir::Slice::kSteps).value_or(ir::Ints());
  if (std::ranges::count(steps, 1) != std::ssize(steps)) return true;
  const std::vector<bool> cut = cut_axes(site);
  size_t last = cut.size() - 1;
  while (last > 0 && !cut[last]) --last;
  return count_long_axes(std::span(*site.output_shape()).first(last)) > 0;
}

Condition overfills_kernel(const Site& site) {
  const ir::Node& node = site.node;
  if (node.is("Expand")) return expands_too_many_axes(site);
  if (node.is("Tile")) return tiles_too_many_axes(site);
  if (node.is("Slice")) return slices_too_many_axes(site);
  if (node.is("Transpose")) return transposes_too_many_axes(site);
  if (node.is("Einsum")) return rearranges_too_many_axes(site);
  if (ir::is_any(node, "GatherElements|ScatterElements")) return indexes_too_many_axes(site);
  return has_high_rank(site) &&
         (node.is("Pad") || (may_have_elements(node.input(0)) && may_have_elements(node.output())));
}

Condition reduces_too_many_axes(const Site& site) {
  const ir::Node& node = site.node;
  if (!has_high_rank(site) || !may_have_elements(node.input(0))) return false;
  if (ir::has_trait(node, ir::Trait::FindsExtreme))
    return ir::normalize_axis(node.int_or("axis", 0), site.rank()) != site.rank() - 1;
  const std::optional<ir::Ints> axes = node.ints_from("axes", 1);
  if (axes && axes->empty() && node.int_or("noop_with_empty_axes", 0) != 0) return false;
  if (ir::is_integer(site.dtype())) {
    if (site.output_shape() && count_long_axes(*site.output_shape()) == count_long_axes(*site.shape(0))) return false;
  } else if (ir::is_any(node, "ReduceSum|ReduceMean|ReduceSumSquare|ReduceLogSum")) {
    if (!axes || reduces_one_end(*site.shape(0), *axes)) return false;
  }
  return !node.is("ReduceSum") || site.rank() > kMostAxesOfSum;
}

}  // namespace

void add_rank_rows(Rows& rows) {
  rows.push_back({"broadcast-rank",
                  "Add|Sub|Mul|Div|Pow|Mod|And|Or|Xor|Equal|Greater|GreaterOrEqual|Less|LessOrEqual|PRelu|Max|Min|Sum|"
                  "Where|BitShift|BitwiseAnd|BitwiseOr|BitwiseXor",
                  broadcasts_over_too_many_axes, "The kernel broadcasts over at most 8 axes", kArrayFull,
                  "Expand the operands in a lower rank, or merge neighbouring axes with Reshape."});
  rows.push_back({"kernel-rank",
                  "Einsum|Expand|GatherElements|GatherND|NonZero|Pad|ScatterElements|Slice|Tile|TopK|Transpose",
                  overfills_kernel, "The kernel indexes at most 8 axes", kArrayFull, kMerge});
  rows.push_back({"slice-rank", "Slice", slice_is_skipped,
                  "The provider has no kernel for a Slice of more than 8 axes, and leaves the output unwritten",
                  "Wrong values", kMerge, Constraint::Effect::WrongValues});
  rows.push_back({"reduce-rank",
                  ir::operators_with(ir::Trait::FindsExtreme) + "|" + ir::operators_with(ir::Trait::Reduction),
                  reduces_too_many_axes, "cuDNN reduces tensors of rank 8 at most",
                  "cudnnSetTensorNdDescriptor: CUDNN_STATUS_NOT_SUPPORTED", kMerge});
}

}  // namespace onnxvet::target
