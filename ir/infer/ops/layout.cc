// Operators that rearrange, repeat, join or part tensors.
#include <algorithm>
#include <numeric>

#include "ir/infer/elements.h"
#include "ir/infer/operators.h"
#include "ir/ops/operands.h"

namespace onnxvet::ir {
namespace {

void transpose(Site& site) {
  const Ints* listed = site.node().attribute<Ints>("perm");
  if (!site.facts(0).shape && listed) return site.set_shape(site.unknown_shape(listed->size()));
  const Shape& input = site.shape(0);
  Ints order(input.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (listed && !std::is_permutation(listed->begin(), listed->end(), order.begin(), order.end())) {
    site.contradict(text("{} is no permutation of the axes of {}", list_text(*listed), to_string(input)));
  }
  if (listed) order = *listed;
  Shape shape;
  for (const int64_t axis : order) shape.push_back(input[static_cast<size_t>(axis)]);
  site.set_shape(shape);
  if (!site.elements(0) || !small_dims(input)) return;
  const Ints from = row_major_strides(*numbers(input));
  Ints strides;
  for (const int64_t axis : order) strides.push_back(from[static_cast<size_t>(axis)]);
  site.set_elements(view(*site.elements(0), *numbers(shape), strides));
}

void expand(Site& site) {
  const Shape& input = site.shape(0);
  const Dims* target = site.elements(1);
  if (target) {
    for (const Dim& size : *target) {
      if (!site.demand_at_most(0, size)) site.contradict(text("the target {} has a negative size", to_string(*target)));
    }
  }
  const Shape shape = site.broadcast(input, target ? *target : site.unknown_shape(site.length(1)));
  site.set_shape(shape);
  site.set_elements(broadcast_elements(site.facts(0), shape));
}

void tile(Site& site) {
  Shape shape = site.shape(0);
  const Dims* repeats = site.elements(1);
  if (!repeats || site.opset() < 6) return site.set_shape(site.unknown_shape(shape.size()));
  if (repeats->size() != shape.size()) {
    site.contradict(
        text("the repeats {} do not have one entry for each axis of {}", to_string(*repeats), to_string(shape)));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    site.demand_at_most(0, (*repeats)[axis]);
    shape[axis] = shape[axis] * (*repeats)[axis];
  }
  site.set_shape(std::move(shape));
}

std::optional<Dims> concatenate_elements(const Site& site, const Shape& shape, size_t axis) {
  if (!small_dims(shape)) return std::nullopt;
  const int64_t rows = product(std::span(shape).first(axis)).number().value_or(0);
  Dims result;
  for (int64_t row = 0; row < std::min(rows, kMaxElements); ++row) {
    for (size_t input = 0; input < site.input_count(); ++input) {
      const Dims* part = site.elements(input);
      if (!part) return std::nullopt;
      const int64_t width = std::ssize(*part) / rows;
      result.insert(result.end(), part->begin() + (row * width), part->begin() + ((row + 1) * width));
    }
  }
  return result;
}

// The input whose other sizes the output has. ONNX Runtime overlooks those of empty inputs.
size_t leading_input(const Site& site, size_t axis) {
  std::optional<size_t> ranked;
  for (size_t input = 0; input < site.input_count(); ++input) {
    const std::optional<Shape>& shape = site.facts(input).shape;
    if (!shape || axis >= shape->size()) continue;
    if (provably_positive((*shape)[axis])) return input;
    if (!ranked || site.shape(*ranked)[axis] == 0) ranked = input;
  }
  return ranked.value_or(0);
}

// The sizes along the axis add up. The others are the leading input's, and must be equal in every input that is not
// empty.
void concat(Site& site) {
  size_t rank = 0;
  for (size_t input = 0; input < site.input_count(); ++input) {
    if (site.dtype(input) != DType::Undefined) site.set_type(site.dtype(input));
    if (site.facts(input).shape) rank = std::max(rank, site.shape(input).size());
  }
  if (rank == 0) return;
  const size_t axis = site.axis(site.node().int_or("axis", 1), rank);
  const Shape& leader = site.shape(leading_input(site, axis));
  if (leader.size() != rank)
    site.contradict(text("the input {} is joined with one of rank {}", to_string(leader), rank));
  const bool leader_is_filled = provably_positive(leader[axis]);
  Shape shape = leader;
  shape[axis] = 0;
  for (size_t input = 0; input < site.input_count(); ++input) {
    const std::optional<Shape>& part = site.facts(input).shape;
    bool fits = !part || part->size() == rank;
    for (size_t other = 0; part && fits && other < rank; ++other) {
      if (other == axis || (*part)[axis] == 0) continue;
      if (leader_is_filled && !provably_positive((*part)[axis])) {
        site.expect_equal((*part)[other], leader[other]);
      } else {
        fits = site.demand_equal((*part)[other], leader[other]);
        if ((*part)[other].is_number()) shape[other] = (*part)[other];
      }
    }
    if (!fits) {
      site.contradict(text("the shapes {} and {} cannot be joined on axis {}: their other sizes differ",
                           to_string(leader), to_string(*part), axis));
    }
    shape[axis] = shape[axis] + (part ? (*part)[axis] : site.unknown_size());
  }
  site.set_shape(shape);
  site.set_elements(concatenate_elements(site, shape, axis));
}

Dims split_sizes(const Site& site, const Dim& total) {
  const size_t count = site.output_count();
  const std::optional<Dims> listed = site.list("split", 1);
  if (!listed) return site.unknown_shape(count);
  if (!listed->empty()) {
    if (listed->size() != count || !site.demand_equal(std::accumulate(listed->begin(), listed->end(), Dim(0)), total)) {
      site.contradict(text("an axis of size {} cannot be split into {} outputs of the sizes {}", to_string(total),
                           count, to_string(*listed)));
    }
    for (const Dim& size : *listed) site.demand_at_most(0, size);
    return *listed;
  }
  const auto parts = static_cast<int64_t>(count);
  if (site.node().find_attribute("num_outputs")) {
    Dims sizes(count, ceil_divide(total, parts));
    sizes.back() = total - (sizes.front() * (parts - 1));
    return sizes;
  }
  const Dim each = floor_divide(total, parts);
  if (!site.demand_equal(each * parts, total)) {
    site.contradict(text("an axis of size {} cannot be split into {} equal parts", to_string(total), count));
  }
  return Dims(count, each);
}

void split(Site& site) {
  for (size_t output = 0; output < site.output_count(); ++output) site.set_type(site.dtype(0), output);
  if (site.output_count() == 0) return;
  const Shape& input = site.shape(0);
  const size_t axis = site.axis(site.node().int_or("axis", 0), input.size());
  const Dims sizes = split_sizes(site, input[axis]);
  const bool has_elements = site.elements(0) && small_dims(input) && numbers(sizes);
  Dim start = 0;
  for (size_t output = 0; output < sizes.size(); ++output) {
    Shape shape = input;
    shape[axis] = sizes[output];
    site.set_shape(shape, output);
    if (!has_elements || !small_dims(shape)) continue;
    const Ints strides = row_major_strides(*numbers(input));
    site.set_elements(view(*site.elements(0), *numbers(shape), strides, *start.number() * strides[axis]), output);
    start = start + sizes[output];
  }
}

void pad(Site& site) {
  Shape shape = site.shape(0);
  const std::optional<Dims> pads = site.list(site.opset() < 2 ? "paddings" : "pads", Pad::kPads);
  std::optional<Ints> listed = site.int_list("", Pad::kAxes);
  if (!listed) return site.set_shape(site.unknown_shape(shape.size()));
  if (!site.has(Pad::kAxes)) {
    listed->resize(shape.size());
    std::iota(listed->begin(), listed->end(), 0);
  }
  const std::vector<size_t> axes = site.axes(*listed, shape.size());
  if (pads && pads->size() != 2 * axes.size()) {
    site.contradict(text("the pads {} do not have two entries for each of {} axes", to_string(*pads), axes.size()));
  }
  for (size_t index = 0; index < axes.size(); ++index) {
    Dim& size = shape[axes[index]];
    size = pads ? size + (*pads)[index] + (*pads)[index + axes.size()] : site.unknown_size();
  }
  site.set_shape(std::move(shape));
}

Dim divide_evenly(const Site& site, const Dim& size, const Dim& divisor) {
  Dim quotient = floor_divide(size, divisor);
  if (!site.demand_equal(quotient * divisor, size)) {
    site.contradict(
        text("the size {} in {} is no multiple of {}", to_string(size), to_string(site.shape(0)), to_string(divisor)));
  }
  return quotient;
}

void move_blocks(Site& site) {
  const Shape& input = site.shape(0, 4, "input");
  const Dim block = site.node().int_or("blocksize", 0);
  if (!provably_positive(block)) return;
  if (site.node().op == "DepthToSpace") {
    site.set_shape({input[0], divide_evenly(site, input[1], block * block), input[2] * block, input[3] * block});
  } else {
    site.set_shape({input[0], input[1] * block * block, divide_evenly(site, input[2], block),
                    divide_evenly(site, input[3], block)});
  }
}

}  // namespace

void add_layout(OperatorTable& table) {
  table.add("Transpose", transpose);
  table.add("Expand", expand);
  table.add("Tile", tile);
  table.add("Concat", concat);
  table.add("Split", split);
  table.add("Pad", pad);
  table.add("DepthToSpace|SpaceToDepth", move_blocks);
}

}  // namespace onnxvet::ir
